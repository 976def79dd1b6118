"""Write the relation stage of a lite model as ONNX, checked with ONNX Runtime."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model', help='model.safetensors, or a folder with it')
    parser.add_argument('--out', default='work_dirs/relations.onnx', help='(%(default)s)')
    args = parser.parse_args()

    from mmsgg.apis import export_onnx

    with plain_errors():
        difference = export_onnx(args.model, args.out)
    print(f"Wrote {args.out}. Its probabilities are within {difference:.0e} of PyTorch's.")


if __name__ == '__main__':
    main()
