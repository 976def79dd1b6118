"""Score a checkpoint on the test or the validation split, and write metrics.json."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_config_arguments, config_from, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_arguments(parser)
    parser.add_argument('checkpoint', help='model.safetensors, or a checkpoint of a stage')
    parser.add_argument('--split', choices=['test', 'val'], default='test', help='(test)')
    parser.add_argument('--out', metavar='FILE.json', help='write the predictions')
    parser.add_argument('--show-dir', help='draw every predicted graph into this folder')
    parser.add_argument('--show', action='store_true', help='show each graph in a window')
    parser.add_argument('--wait-time', type=float, default=2, help='seconds per window')
    args = parser.parse_args()
    pictures = dict(
        out_dir=args.show_dir,
        limit=None if args.show or args.show_dir else 0,
        show=args.show,
        wait_time=args.wait_time,
    )

    from mmsgg.apis import run_test

    with plain_errors():
        cfg = config_from(args, {'default_hooks.pictures': pictures})
        run_test(cfg, args.checkpoint, args.out, args.split)


if __name__ == '__main__':
    main()
