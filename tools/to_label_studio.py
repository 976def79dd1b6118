"""Turn predictions into Label Studio tasks, to be corrected there and trained on."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import plain_errors
from mmsgg.io.label_studio import LOCAL_FILES, write_tasks
from mmsgg.utils.names import read_names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('predictions', help='the predictions.json of tools/predict.py')
    add('--out', type=Path, default='tasks.json', help='(%(default)s); its config ends in .xml')
    add('--image-root', default='.', help="Label Studio's document root (the current folder)")
    add('--url-prefix', default=LOCAL_FILES, help='the URL of that folder (%(default)s)')
    add('--classes', help='more classes to offer: names separated by commas, or a text file')
    add('--predicates', help='more predicates to offer, in the same way')
    args = parser.parse_args()

    with plain_errors():
        more = (read_names(names) if names else [] for names in (args.classes, args.predicates))
        count = write_tasks(args.predictions, args.out, args.image_root, args.url_prefix, *more)
    print(f'Wrote {count:,} task(s) to {args.out}.')
    print(f'Paste {args.out.with_suffix(".xml")} into the labeling setup, then import the tasks.')
    if args.url_prefix == LOCAL_FILES:
        print(
            "Add the images' folder as a Local files storage. For that, start Label Studio with\n"
            '    LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true\n'
            f'    LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={Path(args.image_root).resolve()}'
        )


if __name__ == '__main__':
    main()
