"""List every problem of a dataset by record, and show its long tail."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_dataset_arguments, parts_config, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    parser.add_argument('--all', action='store_true', help='list every note, not ten of each kind')
    args = parser.parse_args()

    from mmsgg.apis import describe_dataset

    with plain_errors():
        text, usable = describe_dataset(parts_config(args.config, args), None if args.all else 10)
    print(text)
    sys.exit(not usable)


if __name__ == '__main__':
    main()
