"""Time a config's training and prediction on random scenes. It needs no dataset and no weights."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_device_argument, add_part_arguments, parts_config, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('config', help='the config file')
    add('--boxes', type=int, default=12, help='per image; in training, on average (%(default)s)')
    add('--out', metavar='FILE.json', help='write the figures there too')
    add_device_argument(parser)
    add('--amp', action='store_true', help='use bfloat16')
    add('--seconds', type=float, default=5, help='the least time for each timing (%(default)s)')
    add('--train', action=argparse.BooleanOptionalAction, default=True, help='time training too')
    add_part_arguments(parser)
    args = parser.parse_args()

    from prettytable import PrettyTable

    from mmsgg.apis import benchmark
    from mmsgg.utils import write_json

    with plain_errors():
        cfg = parts_config(args.config, args)
        figures = benchmark(cfg, args.boxes, args.seconds, args.amp, args.train)
        table = PrettyTable(['figure', 'value'], align='r', float_format='.3')
        table.add_rows(list(map(list, figures.items()))[1:])
        print(table)
        if args.out:
            write_json(args.out, figures)


if __name__ == '__main__':
    main()
