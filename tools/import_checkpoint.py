"""Convert a Faster R-CNN or a Motif of maskrcnn-benchmark, or a detector of mmdet."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_part_arguments, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help='the config whose model the weights are for')
    parser.add_argument('checkpoint', metavar='FILE.pth', help='no code in it is executed')
    parser.add_argument('--out', metavar='FILE.safetensors', required=True)
    add_part_arguments(parser)
    args = parser.parse_args()

    from mmsgg.apis import import_checkpoint, load_config

    with plain_errors():
        parts = args.task, args.dataset, args.data_root, args.detector, args.cfg_options
        if import_checkpoint(load_config(args.config, *parts), args.checkpoint, args.out):
            print(f'Wrote a whole model. Give {args.out} to tools/test.py, with the same flags.')
        else:
            print(f'Wrote a detector. Train on it with --cfg-options detector_from={args.out}')


if __name__ == '__main__':
    main()
