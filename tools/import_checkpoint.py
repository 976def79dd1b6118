"""Convert a model of Scene-Graph-Benchmark.pytorch or ST-SGG, or a detector of mmdet."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_part_arguments, parts_config, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help='the config whose model the weights are for')
    parser.add_argument('checkpoint', metavar='FILE.pth', help='no code in it is executed')
    parser.add_argument('--out', metavar='FILE.safetensors', required=True)
    parser.add_argument(
        '--skip-unknown', action='store_true', help='leave out tensors of no known layer'
    )
    add_part_arguments(parser)
    args = parser.parse_args()

    from mmsgg.apis import import_checkpoint

    with plain_errors():
        cfg = parts_config(args.config, args)
        if import_checkpoint(cfg, args.checkpoint, args.out, args.skip_unknown):
            print(f'Wrote a whole model. Give {args.out} to tools/test.py, with the same flags.')
        else:
            print(f'Wrote a detector. Train on it with --cfg-options detector_from={args.out}')


if __name__ == '__main__':
    main()
