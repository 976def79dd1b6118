"""Run configs over seeds and a grid of options, skip what is finished, and write the tables."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmengine import DictAction

from mmsgg.cli import add_device_argument, add_part_arguments, parts_config, plain_errors


def axis(text: str) -> tuple[str, list[Any]]:
    """Read KEY=A,B,C. The values are written as those of --cfg-options are."""
    key, _, values = text.partition('=')
    if not key or not values.strip() or values.endswith(','):
        raise argparse.ArgumentTypeError(f'{text!r} is not KEY=A,B,C, without spaces')
    try:
        return key, DictAction._parse_iterable(f'[{values}]')
    except AssertionError:
        raise argparse.ArgumentTypeError(f'the brackets of {text!r} do not match') from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('configs', nargs='+', metavar='CONFIG', help='one row each; CONFIG:N takes only N seeds')
    add('--seeds', nargs='+', type=int, default=[666, 1, 2], help='(666 1 2)')
    add('--metrics', nargs='+', help='the columns (R, mR and F at 50 and 100)')
    add(
        '--grid',
        nargs='+',
        action='extend',
        type=axis,
        default=[],
        metavar='KEY=A,B',
        help="try every combination on validation, and test only each config's winner",
    )
    add('--rank-by', metavar='SCORE', help='the validation score that picks the winner (F@100)')
    add('--split', choices=['test', 'val'], default='test', help='val: score no test image (test)')
    add('--baseline', metavar='CONFIG', help='add differences from it, with 95%% intervals')
    add('--jobs', type=int, help='runs at a time (one for each GPU, or else for each core)')
    add('--work-dir', default='work_dirs/compare', help='holds the runs and the tables')
    add_part_arguments(parser)
    add_device_argument(parser)
    args = parser.parse_args()
    limited = [re.fullmatch(r'(.+?)(?::([1-9]\d*))?', path) for path in args.configs]
    paths = [match[1] for match in limited if match]
    max_seeds = {Path(match[1]).stem: int(match[2]) for match in limited if match and match[2]}
    names = [Path(path).stem for path in paths]
    if repeated := [name for name in names if names.count(name) > 1]:
        parser.error(f'two configs are named {repeated[0]}')
    keys = [*(key for key, _ in args.grid), *(args.cfg_options or ())]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        parser.error(f'{repeated[0]} is given twice, in --grid or --cfg-options')
    if args.rank_by and not args.grid:
        parser.error('--rank-by needs a --grid to rank')

    from mmsgg.apis.comparison import COLUMNS, RANK_BY, TABLES, compare

    with plain_errors('To resume, run the same command again.'):
        table = compare(
            {Path(path).stem: partial(parts_config, path, args) for path in paths},
            args.seeds,
            args.work_dir,
            args.metrics or COLUMNS,
            max_seeds,
            grid=dict(args.grid),
            rank_by=args.rank_by or RANK_BY,
            split=args.split,
            baseline=args.baseline and Path(args.baseline).name.removesuffix('.py'),
            jobs=args.jobs,
        )
        interval = ', and differences with 95% intervals' * bool(args.baseline)
        print(f'{table}\nMean ± standard deviation over the seeds{interval}, on {args.split}.')
        print(f'Wrote {Path(args.work_dir, TABLES[args.split])}.md, .tex and .csv')


if __name__ == '__main__':
    main()
