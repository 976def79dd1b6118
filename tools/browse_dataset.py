"""Draw the annotations of a dataset's images, as a run would read them."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_dataset_arguments, parts_config, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    parser.add_argument('--split', choices=['train', 'val', 'test'], default='train')
    parser.add_argument('--limit', type=int, default=20, help='how many images (%(default)s)')
    parser.add_argument('--out-dir', default='work_dirs/browse', help='(%(default)s)')
    args = parser.parse_args()

    from mmsgg.apis import browse_dataset

    with plain_errors():
        files = browse_dataset(
            parts_config(args.config, args), args.split, args.out_dir, args.limit
        )
    print(f'Drew {len(files)} image(s) in {args.out_dir}')


if __name__ == '__main__':
    main()
