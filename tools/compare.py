"""Run configs over seeds on one cache, skip what is finished, and write one table."""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_device_argument, add_part_arguments, parts_config, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'configs', nargs='+', metavar='CONFIG', help='one row each; CONFIG:N takes only N seeds'
    )
    parser.add_argument('--seeds', nargs='+', type=int, default=[666, 1, 2], help='(666 1 2)')
    parser.add_argument('--metrics', nargs='+', help='the columns (R, mR and F at 50 and 100)')
    parser.add_argument('--work-dir', default='work_dirs/compare', help='holds runs and table.md')
    add_part_arguments(parser)
    add_device_argument(parser)
    args = parser.parse_args()
    limited = [re.fullmatch(r'(.+?)(?::([1-9]\d*))?', path) for path in args.configs]
    paths = [match[1] for match in limited if match]
    max_seeds = {Path(match[1]).stem: int(match[2]) for match in limited if match and match[2]}
    names = [Path(path).stem for path in paths]
    if repeated := [name for name in names if names.count(name) > 1]:
        parser.error(f'two configs are named {repeated[0]}')

    from mmsgg.apis.comparison import COLUMNS, TABLE, compare

    with plain_errors('To resume, run the same command again.'):
        configs = {Path(path).stem: parts_config(path, args) for path in paths}
        print(compare(configs, args.seeds, args.work_dir, args.metrics or COLUMNS, max_seeds))
        print(f'Mean (lowest-highest) on the test split, in {Path(args.work_dir, TABLE)}')


if __name__ == '__main__':
    main()
