"""Write predictions.json, and a picture of each graph, for images or folders."""

import argparse
import mimetypes
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_device_argument, import_modules, plain_errors

# The triplets of up to so many images are printed too.
SHOWN = 10


def names_a_model(arguments: list[str]) -> bool:
    """Tell whether the first argument is a model, and not the first input."""
    first = Path(arguments[0])
    if first.suffix in ('.safetensors', '.pth', '.pt'):
        return True
    if len(arguments) == 1:
        return False
    if first.is_dir():
        return (first / 'model.safetensors').is_file() or (first / 'run.json').is_file()
    # A Hugging Face model is owner/name, where the owner is no folder here.
    return (
        len(first.parts) == 2
        and not Path(first.parts[0]).exists()
        and not mimetypes.guess_file_type(first)[0]
    )


def show(result: dict[str, Any]) -> dict[str, Any]:
    """Print a record's triplets, and pass it on."""
    if 'triplets' in result:
        print(f'{result["file_name"]}:' + ' no relation found' * (not result['triplets']))
        for triplet, (*_, score) in zip(result['triplets'], result['relations'], strict=True):
            print(f'  {score:.2f}  {" ".join(triplet)}')
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        'inputs',
        nargs='+',
        metavar='[MODEL] INPUT',
        help='an image file or a folder. Before them may stand a model.safetensors, a folder with '
        'it, or a Hugging Face model; the default is the pretrained model',
    )
    add('--classes', metavar='NAMES', help='what to look for: names with commas, or a text file')
    add('--predicates', metavar='NAMES', help='likewise')
    add('--out-dir', type=Path, default=Path('work_dirs/predictions'), help='(%(default)s)')
    add('--boxes', metavar='PATH', help='your own boxes: COCO, COCO results or YOLO text files')
    add('--relabel', action='store_true', help='let the model label those boxes')
    add('--top-k', type=int, default=20, help='triplets per image (%(default)s)')
    add('--threshold', type=float, help="the lowest score to keep (the model's own, or 0)")
    add('--raw', action='store_true', help='for scoring: no threshold and no merging')
    add('--features', action='store_true', help="add each triplet's relation feature")
    add('--pictures', action=argparse.BooleanOptionalAction, default=True, help='draw the graphs')
    add('--batch-size', type=int, default=8, help='(%(default)s)')
    add_device_argument(parser)
    add('--amp', action='store_true', help='compute in bfloat16')
    add('--imports', nargs='+', default=[], metavar='MODULE', help='that register your own parts')
    args = parser.parse_intermixed_args()
    named = args.inputs.pop(0) if names_a_model(args.inputs) else None
    if not args.inputs:
        parser.error(f'{named} is a model; name an image or a folder after it')

    from mmsgg.apis import SceneGraphInferencer
    from mmsgg.inference.inputs import requests_from_file, requests_of
    from mmsgg.inference.results import PREDICTIONS, write_results
    from mmsgg.inference.selection import Choice

    with plain_errors():
        import_modules(args.imports)
        model = SceneGraphInferencer(named, args.device, args.amp, args.classes, args.predicates)
        if args.boxes:
            requests = requests_from_file(
                args.inputs, args.boxes, not args.relabel, model.classes or None
            )
        else:
            requests = requests_of(args.inputs)
        choice = Choice(args.top_k, args.threshold, args.features, args.raw)
        results = model.stream(requests, choice, args.batch_size)
        if len(requests) <= SHOWN and not args.raw:
            results = map(show, results)
        errors = write_results(requests, results, args.out_dir, args.pictures)
    print(f'Wrote {len(requests) - len(errors)} graph(s) to {args.out_dir / PREDICTIONS}')
    if errors:
        sys.exit('\n  '.join([f'error: {len(errors)} input(s) were left out:', *errors]))


if __name__ == '__main__':
    main()
