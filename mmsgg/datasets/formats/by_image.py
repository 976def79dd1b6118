"""What the formats with one record per image share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError
from mmsgg.utils.records import (
    Id,
    as_id,
    as_index,
    as_list,
    as_name,
    as_number,
    as_object,
)

from ..strays import parse_images


class ImageRecord(NamedTuple):
    """One image, with the meanings of :class:`GraphSet`'s fields."""

    image_id: str
    path: Path
    size: Sequence[int]
    boxes: Sequence[Sequence[float]]
    labels: Sequence[int]
    relations: Sequence[Sequence[int]]


def read_images(
    source: Path,
    section: str,
    vocabulary: Vocabulary,
    records: Iterable[Any],
    parse: Callable[[dict[str, Any]], ImageRecord],
) -> GraphSet:
    """Parse one record per image into a ``GraphSet``, and report duplicate image ids."""
    images: dict[Id, ImageRecord] = {}

    def add(record: dict[str, Any]) -> None:
        image = parse(record)
        if images.setdefault(as_id(image.image_id), image) is not image:
            raise ValueError('an earlier record is for the same image')

    parse_images(source, section, records, add)
    return join_images(source, vocabulary, list(images.values()))


def join_images(source: Path, vocabulary: Vocabulary, images: Sequence[ImageRecord]) -> GraphSet:
    """Concatenate per-image records into the flat arrays of a ``GraphSet``."""

    def joined(field: str, width: int, dtype: type) -> np.ndarray:
        rows = [row for image in images for row in getattr(image, field)]
        return np.array(rows, dtype).reshape(-1, width)

    return GraphSet(
        source=str(source),
        vocabulary=vocabulary,
        image_ids=np.array([image.image_id for image in images], dtype=str),
        paths=np.array([str(image.path) for image in images], dtype=str),
        sizes=joined('size', 2, np.int64),
        boxes=joined('boxes', 4, np.float32),
        labels=joined('labels', 1, np.int64)[:, 0],
        box_offsets=np.cumsum([0, *(len(image.boxes) for image in images)]),
        relations=joined('relations', 3, np.int64),
        relation_offsets=np.cumsum([0, *(len(image.relations) for image in images)]),
    )


def numbered(classes: Sequence[str], predicates: Sequence[str]) -> Vocabulary:
    """Return a vocabulary whose ids are the positions."""
    ids = tuple(range(len(classes))), tuple(range(len(predicates)))
    return Vocabulary(tuple(classes), tuple(predicates), *ids)


def names_in(path: Path, content: Any, key: str | None = None) -> list[str]:
    """Return the list of names in a parsed JSON file: all of ``content``, or its ``key``."""
    try:
        names = content if key is None else as_object(content, 'the file').get(key)
        return [as_name(name, 'a name') for name in as_list(names, key or 'the file')]
    except ValueError as error:
        raise InputError(f'{path}: {error}.') from None


def as_size(width: Any, height: Any) -> list[int]:
    """Return [width, height] in whole pixels; raise ValueError if either is negative."""
    size = [round(as_number(width, 'width')), round(as_number(height, 'height'))]
    if min(size) < 0:
        raise ValueError(f'the size {size[0]}x{size[1]} is negative')
    return size


def as_box(value: Any, order: Sequence[str] = ('x1', 'y1', 'x2', 'y2')) -> tuple[float, ...]:
    """Return x1, y1, x2, y2, from a list in the given ``order``."""
    numbers = [as_number(number, 'bbox') for number in as_list(value, 'a bbox', 4)]
    x1, y1, x2, y2 = (numbers[order.index(name)] for name in ('x1', 'y1', 'x2', 'y2'))
    return x1, y1, x2, y2


def as_relations(
    value: Any, field: str, boxes: Sequence[Any], vocabulary: Vocabulary
) -> list[list[Any]]:
    """Read rows of subject index, object index and predicate index. A missing box becomes -1."""
    rows = (as_list(row, f'a row of {field}', 3) for row in as_list(value, field))
    return [
        [
            *(index if (index := as_id(end)) in range(len(boxes)) else -1 for end in ends),
            as_index(predicate, field, 'predicates', vocabulary.predicates),
        ]
        for *ends, predicate in rows
    ]
