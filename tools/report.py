"""Write report.html for a run, finished or not. tools/train.py does so when it ends."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('work_dir', type=Path, help="the run's folder")
    args = parser.parse_args()

    from mmsgg.visualization.report import write_report

    with plain_errors():
        print(f'Wrote {write_report(args.work_dir)}')


if __name__ == '__main__':
    main()
