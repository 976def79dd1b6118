"""Reading COCO's results format: a list of ``image_id``, ``category_id``, ``bbox``, ``score``."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from mmsgg.datasets.box_checks import check_boxes, check_coco_convention
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError
from mmsgg.utils.paths import as_posix_name
from mmsgg.utils.records import Id, as_id, as_list, as_number, name_key, parse_records

from .detections import Detections, upright_size

# The ids from 1 to 90 that none of COCO's 80 classes has.
COCO_GAPS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_IDS = tuple(id_ for id_ in range(1, 91) if id_ not in COCO_GAPS)
# What lists of names hold in the place of an unused id, as ``name_key`` spells it.
PLACEHOLDERS = ('n/a', 'background')


class _Box(NamedTuple):
    image_id: Id
    image_key: Id
    class_id: Id
    corners: list[float]
    score: float


def read_coco_results(
    path: Path,
    records: list[Any],
    images: Sequence[Path],
    use_labels: bool,
    classes: Sequence[str] | None,
) -> list[Detections]:
    """Return the boxes of each image. An image is known by its stem: ``000042.jpg`` has id 42.

    Args:
        path: The file that ``records`` come from, for messages.
        use_labels: Name the boxes. Otherwise no class names are needed.
        classes: The names in the order of their ids.
    """
    boxes = parse_records(path, 'results', records, _parse_box)
    names = _name_ids(path, [box.class_id for box in boxes], classes) if use_labels else None
    found = []
    for image, own in zip(images, _group_by_image(path, boxes, images), strict=True):
        found.append(
            Detections(
                np.array([box.corners for box in own], np.float32).reshape(-1, 4),
                None if names is None else [names[box.class_id] for box in own],
                [box.score for box in own],
                upright_size(image),
                own[0].image_id if own else None,
            )
        )
    _check_convention(path, images, found)
    return found


def _parse_box(record: dict[str, Any]) -> _Box:
    bbox = as_list(record['bbox'], 'bbox', 4)
    x, y, width, height = (as_number(value, 'bbox') for value in bbox)
    if min(width, height) < 0:
        raise ValueError(f'bbox {bbox} must be [x, y, width, height], with no negative size')
    score = as_number(record.get('score', 1), 'score')
    if not 0 <= score <= 1:
        raise ValueError(f'score is {score:g}, but must be from 0 to 1')
    image_id = as_id(record['image_id'])
    name = record.get('file_name')
    key = _image_key(PurePosixPath(as_posix_name(name)).stem if name else str(image_id))
    return _Box(image_id, key, as_id(record['category_id']), [x, y, x + width, y + height], score)


def _image_key(stem: str) -> Id:
    number = re.fullmatch(r'(?:COCO_[a-z]+\d{4}_)?(\d+)', stem)
    return int(number[1]) if number else as_posix_name(stem)


def _group_by_image(path: Path, boxes: list[_Box], images: Sequence[Path]) -> list[list[_Box]]:
    groups: dict[Id, list[_Box]] = {}
    for box in boxes:
        groups.setdefault(box.image_key, []).append(box)
    owners: dict[Id, Path] = {}
    found, missing = [], []
    for image in images:
        key = name if (name := as_posix_name(image.name)) in groups else _image_key(image.stem)
        found.append(groups.get(key, []))
        if key not in groups:
            missing.append(image)
        elif owners.setdefault(key, image) != image:
            raise InputError(
                f'{path}: image {key!r} could be {owners[key]} or {image}. Predict them apart.'
            )
    if boxes and not owners:
        raise InputError(
            f'{path} has boxes for none of the inputs, such as {images[0]}. Its image_id, such as '
            f"{boxes[0].image_id!r}, must be the image's file name without the suffix; or give "
            'each record a "file_name".'
        )
    if missing:
        logging.getLogger('mmsgg').warning(
            f'{path} has no boxes for {len(missing):,} image(s), such as {missing[0]}.'
        )
    return found


def _name_ids(path: Path, ids: list[Id], classes: Sequence[str] | None) -> dict[Id, str]:
    """Return the name of each category id. An id that is text is its own name."""
    names: dict[Id, str] = {id_: id_ for id_ in ids if isinstance(id_, str)}
    if not (numbers := {id_ for id_ in ids if isinstance(id_, int)}):
        return names
    if classes is None:
        raise InputError(
            f'{path} has category ids, but no names. Give the names with --classes, in the order '
            'of their ids from 1, or let the model label the boxes with --relabel.'
        )
    numbering = _numbering(path, numbers, classes)
    for id_, name in zip(numbering, classes, strict=True):
        if name_key(name) not in PLACEHOLDERS:
            names[id_] = name
    for index, used in enumerate(ids):
        if used not in names:
            raise InputError(
                f'{path}: results[{index}]: category_id {used} has no name; the {len(classes)} '
                f'name(s) stand for the ids {numbering[0]} to {numbering[-1]}. Give all of the '
                "detector's names with --classes, with N/A for each unused id."
            )
    return names


def _numbering(path: Path, used: set[int], classes: Sequence[str]) -> Sequence[int]:
    """Return the id of each of ``classes``, as far as the ``used`` ids tell it."""
    count, first = len(classes), name_key(classes[0])
    if 0 in used or first in PLACEHOLDERS:
        return range(count)
    is_coco = count == len(COCO_IDS) and first == 'person'
    if is_coco and max(used) > COCO_GAPS[0] and used.isdisjoint(COCO_GAPS):
        if max(used) > count:
            return COCO_IDS
        id_ = min(id_ for id_ in used if id_ > COCO_GAPS[0])
        raise InputError(
            f"{path}: category_id {id_} is {classes[COCO_IDS.index(id_)]!r} by COCO's own ids, "
            f'but {classes[id_ - 1]!r} if the 80 names are numbered 1 to 80. For the former, put '
            f'N/A into --classes at the unused ids {", ".join(map(str, COCO_GAPS))}. For the '
            'latter, put one N/A before the first name.'
        )
    if max(used) < count and set(map(name_key, classes)).isdisjoint(PLACEHOLDERS):
        logging.getLogger('mmsgg').warning(
            f'{path}: category ids are counted from 1, as in COCO, so {min(used)} is '
            f'{classes[max(min(used), 1) - 1]!r}. If they count from 0, leave out the first name.'
        )
    return range(1, count + 1)


def _check_convention(path: Path, images: Sequence[Path], found: list[Detections]) -> None:
    """Refuse boxes that are likely corners, centres or shares, as in a COCO dataset."""
    boxes = np.concatenate([one.boxes for one in found])
    graphs = GraphSet(
        source=str(path),
        vocabulary=Vocabulary(('object',), (), (0,), ()),
        image_ids=np.array([image.name for image in images], str),
        paths=np.array(images, str),
        sizes=np.array([one.size or (0, 0) for one in found], np.int64),
        boxes=boxes,
        labels=np.zeros(len(boxes), np.int64),
        box_offsets=np.cumsum([0, *(len(one.boxes) for one in found)]),
        relations=np.empty((0, 3), np.int64),
        relation_offsets=np.zeros(len(found) + 1, np.int64),
    )
    check_coco_convention(graphs)
    check_boxes(graphs)
