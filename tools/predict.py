"""Write predictions.json, and a picture of each graph, for images or folders."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_device_argument, import_modules, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('model', help='model.safetensors, a folder with it, or a Hugging Face model')
    add('inputs', nargs='+', metavar='INPUT', help='an image file or a folder')
    add('--out-dir', type=Path, default=Path('work_dirs/predictions'), help='(%(default)s)')
    add(
        '--boxes', metavar='COCO.json', help='your own boxes, labels and scores, found by file name'
    )
    add('--relabel', action='store_true', help='let the model label those boxes')
    add('--top-k', type=int, default=20, help='triplets per image (%(default)s)')
    add('--threshold', type=float, default=0, help='the lowest score to keep (%(default)s)')
    add('--features', action='store_true', help="add each triplet's relation feature")
    add('--pictures', action=argparse.BooleanOptionalAction, default=True, help='draw the graphs')
    add('--batch-size', type=int, default=8, help='(%(default)s)')
    add_device_argument(parser)
    add('--amp', action='store_true', help='compute in bfloat16')
    add('--imports', nargs='+', default=[], metavar='MODULE', help='that register your own parts')
    args = parser.parse_args()

    from mmsgg.apis import SceneGraphInferencer
    from mmsgg.inference.inputs import requests_from_file, requests_of
    from mmsgg.inference.results import PREDICTIONS, write_results

    with plain_errors():
        import_modules(args.imports)
        model = SceneGraphInferencer(args.model, args.device, args.amp)
        if args.boxes:
            requests = requests_from_file(args.inputs, args.boxes, not args.relabel)
        else:
            requests = requests_of(args.inputs)
        results = model.stream(requests, args.top_k, args.threshold, args.features, args.batch_size)
        errors = write_results(requests, results, args.out_dir, args.pictures)
    print(f'Wrote {len(requests) - len(errors)} graph(s) to {args.out_dir / PREDICTIONS}')
    if errors:
        sys.exit('\n  '.join([f'error: {len(errors)} input(s) were left out:', *errors]))


if __name__ == '__main__':
    main()
