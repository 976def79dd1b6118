"""Predictions as Label Studio pre-annotations: https://labelstud.io/guide/predictions."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from mmsgg.utils import InputError, atomic_write, read_json
from mmsgg.utils.files import write_json
from mmsgg.utils.records import as_index, as_list, as_name, as_number, as_text, parse_records

from .json_list import stream_list

LOCAL_FILES = '/data/local-files/?d='
MODEL_VERSION = 'mmsgg'
Record = dict[str, Any]


def to_task(record: Record, image_root: str | Path = '.', url_prefix: str = LOCAL_FILES) -> Record:
    """Return a task with one prediction, from a result of the inferencer.

    Boxes are clipped to the image, and given in percent of its size.

    Args:
        image_root: The folder that ``url_prefix`` serves. The image must be in or below it.
        url_prefix: What comes before the image's path within that folder.

    Raises:
        KeyError, ValueError: A field is missing or unusable.
    """
    width, height = (as_number(record[key], key) for key in ('width', 'height'))
    if min(width, height) <= 0:
        raise ValueError(f'the image size {width:g}x{height:g} must be positive')
    boxes = as_list(record['bboxes'], 'bboxes')
    names, scores = (as_list(record[key], key, len(boxes)) for key in ('label_names', 'scores'))
    results: list[Record] = []
    for index, (box, name, score) in enumerate(zip(boxes, names, scores, strict=True)):
        x1, y1, x2, y2 = (
            min(max(100 * as_number(value, 'bboxes') / side, 0), 100)
            for value, side in zip(as_list(box, 'a box', 4), (width, height) * 2, strict=True)
        )
        if x2 < x1 or y2 < y1:
            raise ValueError(f'the box {box} must be x1, y1, x2, y2')
        value = dict(x=x1, y=y1, width=x2 - x1, height=y2 - y1, rotation=0)
        results.append(
            dict(
                id=f'box{index}',
                type='rectanglelabels',
                from_name='label',
                to_name='image',
                original_width=round(width),
                original_height=round(height),
                image_rotation=0,
                value={**value, 'rectanglelabels': [as_name(name, 'a label name')]},
                score=as_number(score, 'scores'),
            )
        )
    rows = [as_list(row, 'a relation', 4) for row in as_list(record['relations'], 'relations')]
    # Label Studio draws one arrow for a pair, with all of its labels.
    arrows: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
    for row, triplet in zip(rows, as_list(record['triplets'], 'triplets', len(rows)), strict=True):
        pair = tuple(as_index(end, 'relations', 'boxes', boxes) for end in row[:2])
        arrows[pair].append(as_name(as_list(triplet, 'a triplet', 3)[1], 'a predicate'))
    results += [
        dict(type='relation', from_id=f'box{s}', to_id=f'box{o}', direction='right', labels=labels)
        for (s, o), labels in arrows.items()
    ]
    score = sum(as_number(row[3], 'relations') for row in rows) / max(len(rows), 1)
    url = url_prefix + quote(_path_within(as_text(record['file_name'], 'file_name'), image_root))
    prediction = dict(model_version=MODEL_VERSION, score=score, result=results)
    return dict(data=dict(image=url), predictions=[prediction])


def labelling_config(classes: Iterable[str], predicates: Iterable[str]) -> str:
    """Return the XML of a labelling interface for the tasks of :func:`to_task`."""
    view = ElementTree.Element('View')
    ElementTree.SubElement(view, 'Image', name='image', value='$image', zoomControl='true')
    labels = ElementTree.SubElement(view, 'RectangleLabels', name='label', toName='image')
    relations = ElementTree.SubElement(view, 'Relations', choice='multiple')
    for parent, tag, names in ((labels, 'Label', classes), (relations, 'Relation', predicates)):
        for name in sorted(set(names)):
            ElementTree.SubElement(parent, tag, value=name)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding='unicode') + '\n'


def write_tasks(
    predictions: str | Path,
    out: str | Path,
    image_root: str | Path = '.',
    url_prefix: str = LOCAL_FILES,
    classes: Sequence[str] = (),
    predicates: Sequence[str] = (),
) -> int:
    """Write the tasks of a prediction file to ``out``, and their config beside it as ``.xml``.

    The config offers the predicted names, and ``classes`` and ``predicates`` too.

    Returns:
        The number of tasks.
    """
    if (out := Path(out)).suffix.lower() != '.json':
        raise InputError(f'The file of tasks {out} must end in .json.')
    if out.exists() and not _holds_tasks(out):
        raise InputError(f'{out} is not an earlier file of tasks, so it is not overwritten.')
    records = stream_list(Path(predictions))
    tasks = parse_records(
        predictions, 'record', records, lambda record: to_task(record, image_root, url_prefix)
    )
    if not tasks:
        raise InputError(f'{predictions} has no images.')
    results = [result for task in tasks for result in task['predictions'][0]['result']]
    config = labelling_config(
        [*classes, *(one['value']['rectanglelabels'][0] for one in results if 'value' in one)],
        [*predicates, *(name for one in results for name in one.get('labels', ()))],
    )
    write_json(out, tasks, indent=None)
    with atomic_write(out.with_suffix('.xml')) as file:
        file.write(config.encode())
    return len(tasks)


def _holds_tasks(path: Path) -> bool:
    """Tell whether a file holds predictions alone, and so none of a user's annotations."""
    return isinstance(tasks := read_json(path), list) and all(
        isinstance(task, dict) and task.keys() == {'data', 'predictions'} for task in tasks
    )


def _path_within(file: str, root: str | Path) -> str:
    # A linked image keeps the path under which it was given, if that is in the folder.
    for spelt in (os.path.abspath, os.path.realpath):
        if (path := Path(spelt(file))).is_relative_to(folder := spelt(Path(root).expanduser())):
            return path.relative_to(folder).as_posix()
    raise ValueError(f'{file} is not in {folder}. Pass a folder that holds it as --image-root')
