"""Open Images V6, as prepared by SHTUPLUS/PySGG."""

import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_id, as_name, as_number, as_text, parse_records

from .base import SceneGraphDataset


@DATASETS.register_module()
class OpenImagesDataset(SceneGraphDataset):
    layout = """\
Open Images V6 is laid out as by https://github.com/SHTUPLUS/PySGG/blob/main/DATASET.md:
    {root}/annotations/categories_dict.json
    {root}/annotations/vrd-{{train,val,test}}-anno.json
    {root}/images/*.jpg
"""

    def read(self, split: str) -> GraphSet:
        vocabulary = _read_vocabulary(self.find('annotations/categories_dict.json'))
        path = self.find(f'annotations/vrd-{split}-anno.json')
        if not isinstance(records := read_json(path), list):
            raise InputError(f'{path} is not an Open Images file: a list with a record per image.')
        names: dict[str, None] = {}

        def parse(record: dict[str, Any]) -> tuple[list[Any], ...]:
            name = record['img_fn']
            name = str(name) if type(name) is int else as_text(name, 'img_fn')
            if name in names:
                raise ValueError(f'an earlier record has the img_fn {name!r} too')
            names[name] = None
            return _parse_image(record, vocabulary)

        images = parse_records(path, 'record', records, parse)

        def joined(column: int, width: int, dtype: type) -> np.ndarray:
            rows = [row for image in images for row in image[column]]
            return np.array(rows, dtype).reshape(-1, width)

        return GraphSet(
            source=str(path),
            vocabulary=vocabulary,
            image_ids=np.array(list(names), dtype=str),
            paths=np.array(
                [str(self.root / 'images' / f'{name}.jpg') for name in names], dtype=str
            ),
            sizes=joined(0, 2, np.int64),
            boxes=joined(1, 4, np.float32),
            labels=joined(2, 1, np.int64)[:, 0],
            box_offsets=np.cumsum([0, *(len(image[1]) for image in images)]),
            relations=joined(3, 3, np.int64),
            relation_offsets=np.cumsum([0, *(len(image[3]) for image in images)]),
        )


def _read_vocabulary(path: Path) -> Vocabulary:
    content = read_json(path)
    try:
        if not isinstance(content, dict):
            raise ValueError('it must be an object with the lists "obj" and "rel"')
        classes, predicates = (
            tuple(as_name(name, f'an entry of "{key}"') for name in _items(content.get(key), key))
            for key in ('obj', 'rel')
        )
    except ValueError as error:
        raise InputError(f'{path}: {error}.') from None
    return Vocabulary(
        classes, predicates, tuple(range(len(classes))), tuple(range(len(predicates)))
    )


def _parse_image(record: dict[str, Any], vocabulary: Vocabulary) -> tuple[list[Any], ...]:
    size = [
        round(as_number(side, 'img_size')) for side in _items(record['img_size'], 'img_size', 2)
    ]
    if min(size) < 0:
        raise ValueError(f'img_size {size} is negative')
    boxes = [
        [as_number(value, 'bbox') for value in _items(box, 'a bbox', 4)]
        for box in _items(record['bbox'], 'bbox')
    ]
    for box in boxes:
        if box[2] < box[0] or box[3] < box[1]:
            raise ValueError(f'the bbox {box} ends before it starts; boxes are [x1, y1, x2, y2]')
    labels = [
        _index(label, 'det_labels', 'classes', vocabulary.classes)
        for label in _items(record['det_labels'], 'det_labels', len(boxes))
    ]
    targets = (('boxes', boxes), ('boxes', boxes), ('predicates', vocabulary.predicates))
    relations = [
        [
            _index(value, 'rel', *target)
            for value, target in zip(_items(row, 'a rel', 3), targets, strict=True)
        ]
        for row in _items(record['rel'], 'rel')
    ]
    return [size], boxes, labels, relations


def _items(value: Any, what: str, length: int | None = None) -> list[Any]:
    if not isinstance(value, list) or length not in (None, len(value)):
        wanted = 'a list' if length is None else f'a list of {length}'
        raise ValueError(f'{what} is {reprlib.repr(value)}, but must be {wanted}')
    return value


def _index(value: Any, field: str, kind: str, targets: Sequence[Any]) -> int:
    if not isinstance(index := as_id(value), int) or not 0 <= index < len(targets):
        raise ValueError(
            f'{field} names {index!r}, but there are {len(targets)} {kind}, counted from 0'
        )
    return index
