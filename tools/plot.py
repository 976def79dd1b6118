"""Plot finished runs: mean recall against recall, and the recall of each predicate."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'work_dirs', nargs='+', metavar='WORK_DIR', help='a run, or one config of tools/compare.py'
    )
    parser.add_argument('--out-dir', default='work_dirs/plots', help='(work_dirs/plots)')
    parser.add_argument('-k', type=int, choices=[20, 50, 100], default=100, help='(100)')
    parser.add_argument('--format', choices=['png', 'pdf'], default='png', help='(png)')
    args = parser.parse_args()

    from mmsgg.apis import plot_runs

    with plain_errors():
        files = plot_runs(args.work_dirs, args.out_dir, args.k, args.format)
        print('Wrote {} and {}'.format(*files))


if __name__ == '__main__':
    main()
