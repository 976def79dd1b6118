"""What the formats share that name their classes and predicates, and list no vocabulary."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmsgg.structures import GraphSet, Vocabulary

from .by_image import numbered


class NamedGraph(NamedTuple):
    """The annotations of one image, with names in place of labels.

    Attributes:
        size: Width and height in pixels; 0 where unknown.
        boxes: (n, 4) x1, y1, x2, y2.
        classes: The name of each box.
        pairs: (r, 2) subject and object indices.
        predicates: The name of each pair.
    """

    image_id: str
    path: str
    size: Sequence[int]
    boxes: np.ndarray
    classes: Sequence[str]
    pairs: np.ndarray
    predicates: Sequence[str]


def named_graph(
    image_id: str,
    path: str | Path,
    size: Sequence[int],
    objects: Sequence[tuple[str, Sequence[float]]],
    triplets: Iterable[tuple[int, int, str]],
) -> NamedGraph:
    """Pack (class, corners) rows and (subject, object, predicate) rows; sort the latter."""
    rows = sorted(triplets)
    return NamedGraph(
        image_id,
        str(path),
        size,
        np.array([box for _, box in objects], np.float32).reshape(-1, 4),
        [name for name, _ in objects],
        np.array([row[:2] for row in rows], np.int32).reshape(-1, 2),
        [row[2] for row in rows],
    )


def vocabulary_of(images: Sequence[NamedGraph]) -> Vocabulary:
    """Return all the names that the images use, in alphabetical order."""
    return numbered(
        sorted({name for image in images for name in image.classes}),
        sorted({name for image in images for name in image.predicates}),
    )


def join_named(source: Path, vocabulary: Vocabulary, images: Sequence[NamedGraph]) -> GraphSet:
    """Concatenate the images into a ``GraphSet``. ``vocabulary`` must hold all their names."""

    def labels(field: str) -> np.ndarray:
        index = {name: label for label, name in enumerate(getattr(vocabulary, field))}
        names = (name for image in images for name in getattr(image, field))
        return np.fromiter(map(index.__getitem__, names), np.int64)

    pairs = np.vstack([np.empty((0, 2), np.int64), *(image.pairs for image in images)])
    return GraphSet(
        source=str(source),
        vocabulary=vocabulary,
        image_ids=np.array([image.image_id for image in images], dtype=str),
        paths=np.array([image.path for image in images], dtype=str),
        sizes=np.array([image.size for image in images], np.int64).reshape(-1, 2),
        boxes=np.vstack([np.empty((0, 4), np.float32), *(image.boxes for image in images)]),
        labels=labels('classes'),
        box_offsets=np.cumsum([0, *(len(image.boxes) for image in images)]),
        relations=np.column_stack([pairs, labels('predicates')]),
        relation_offsets=np.cumsum([0, *(len(image.pairs) for image in images)]),
    )


def jpeg_paths(folders: Sequence[Path]) -> dict[str, str]:
    """Return the ``<image id>.jpg`` files of the folders by image id. Earlier folders win."""
    return {path.stem: str(path) for folder in folders[::-1] for path in folder.glob('*.jpg')}
