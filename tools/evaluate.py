"""Score any system's predictions against a COCO file with relations."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', metavar='GT.json', help='COCO with relations')
    parser.add_argument('predictions', metavar='PRED.json', help='see docs/metrics.md')
    parser.add_argument('--out', metavar='FILE', help='write all scores as JSON')
    parser.add_argument(
        '--train-ann', metavar='FILE', help='the training split: adds zero-shot and group recall'
    )
    parser.add_argument('--openimages', action='store_true', help='add the Open Images scores')
    parser.add_argument('--vrd', action='store_true', help='add the scores of Stanford VRD')
    parser.add_argument('--detection', action='store_true', help='add the mAP of the objects')
    parser.add_argument(
        '--zero-shot',
        metavar='FILE.json',
        help='the zero-shot set: [subject, predicate, object] rows',
    )
    parser.add_argument('--groups', metavar='FILE.json', help='the head, body and tail predicates')
    parser.add_argument(
        '--novel',
        metavar='FILE.json',
        help='novel predicates and classes: adds base and novel scores',
    )
    parser.add_argument('--analysis', metavar='FILE.json', help='write the error analysis')
    args = parser.parse_args()
    options = {key: value for key, value in vars(args).items() if key not in ('out', 'analysis')}
    used = {Path(value).resolve() for value in options.values() if isinstance(value, str)}
    for flag, path in (('--out', args.out), ('--analysis', args.analysis)):
        if path and Path(path).resolve() in used:
            parser.error(f'{flag} would overwrite the input {path}')
        used |= {Path(path).resolve()} if path else set()

    from mmsgg.apis import evaluate
    from mmsgg.evaluation import format_scores
    from mmsgg.io.scores import write_scores

    with plain_errors():
        scores = evaluate(
            args.annotations,
            args.predictions,
            args.train_ann,
            args.openimages,
            args.detection,
            args.zero_shot,
            args.groups,
            args.vrd,
            args.novel,
            args.analysis,
        )
        print(format_scores(scores))
        if args.out:
            write_scores(Path(args.out), scores, options)


if __name__ == '__main__':
    main()
