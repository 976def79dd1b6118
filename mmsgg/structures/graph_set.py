"""The one in-memory form of annotations."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmsgg.utils import InputError
from mmsgg.utils.records import Id, as_id

from .graph import Sample, SceneGraph
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class GraphSet:
    """The annotations of N images, in flat arrays that loader workers share without copying.

    Attributes:
        source: The annotation file, for messages.
        image_ids: (N,) strings.
        paths: (N,) image files, which need not exist.
        sizes: (N, 2) width and height in pixels; 0 where the file does not say.
        boxes: (n, 4) float32 x1, y1, x2, y2 in pixels, ordered by image.
        labels: (n,) 0-based classes.
        box_offsets: (N + 1,) image i has the boxes from entry i up to entry i + 1.
        relations: (r, 3) subject and object, counted within the image, and 0-based predicate.
        relation_offsets: (N + 1,) as ``box_offsets``.
    """

    source: str
    vocabulary: Vocabulary
    image_ids: np.ndarray
    paths: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    box_offsets: np.ndarray
    relations: np.ndarray
    relation_offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.image_ids)

    def __getitem__(self, index: int) -> Sample:
        objects = slice(*self.box_offsets[index : index + 2])
        labels = self.labels[objects]
        relations = self.relations[slice(*self.relation_offsets[index : index + 2])]
        graph = SceneGraph(
            self.boxes[objects], labels, relations, np.ones(len(labels)), np.ones(len(relations))
        )
        width, height = self.sizes[index].tolist()
        image_id = as_id(str(self.image_ids[index]))
        return Sample(image_id, str(self.paths[index]), (width, height), graph)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def box_images(self) -> np.ndarray:
        """Return (n,) the index of each box's image."""
        return np.repeat(np.arange(len(self)), np.diff(self.box_offsets))

    def relation_images(self) -> np.ndarray:
        """Return (r,) the index of each relation's image."""
        return np.repeat(np.arange(len(self)), np.diff(self.relation_offsets))

    def all_relations(self) -> np.ndarray:
        """Return (r, 3) the relations, with boxes counted through all images."""
        return self.relations + self.box_offsets[self.relation_images(), None] * [1, 1, 0]

    def predicate_counts(self) -> np.ndarray:
        return np.bincount(self.relations[:, 2], minlength=len(self.vocabulary.predicates))

    def with_relations(self, relations: np.ndarray) -> GraphSet:
        """Replace the relations by rows like those of :meth:`all_relations`."""
        images = self.box_images()[relations[:, 0]]
        order = np.argsort(images, kind='stable')
        local = relations - self.box_offsets[images, None] * [1, 1, 0]
        offsets = np.searchsorted(images[order], np.arange(len(self) + 1))
        return replace(self, relations=local[order], relation_offsets=offsets)

    def without_repeats(self) -> GraphSet:
        """Keep the first of equal relations."""
        relations = self.all_relations()
        codes = (
            relations @ [len(self.boxes), 1, 0] * len(self.vocabulary.predicates) + relations[:, 2]
        )
        return self.with_relations(relations[np.sort(np.unique(codes, return_index=True)[1])])

    def subset(self, keep: np.ndarray) -> GraphSet:
        """Return the images that the (N,) mask picks."""
        rows = dict.fromkeys(('image_ids', 'paths', 'sizes'), keep)
        rows |= dict.fromkeys(('boxes', 'labels'), keep[self.box_images()])
        rows['relations'] = keep[self.relation_images()]
        fields: dict[str, Any] = {name: getattr(self, name)[own] for name, own in rows.items()}
        for name in ('box_offsets', 'relation_offsets'):
            fields[name] = np.append(0, np.diff(getattr(self, name))[keep].cumsum())
        return replace(self, **fields)

    def without_objects(self) -> GraphSet:
        """Return the bare images: what a detector may see of a test split."""
        rows = {name: getattr(self, name)[:0] for name in ('boxes', 'labels', 'relations')}
        offsets = np.zeros_like(self.box_offsets)
        return replace(self, box_offsets=offsets, relation_offsets=offsets, **rows)

    def related_images(self) -> np.ndarray:
        """Return the indices of the images in which two different objects are related."""
        return np.unique(self.relation_images()[self.relations[:, 0] != self.relations[:, 1]])

    def digest(self) -> str:
        """Return a hash of the annotations that is the same wherever the files lie."""
        digest = hashlib.sha256(repr(self.vocabulary).encode())
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and name != 'paths':
                digest.update(value.tobytes())
        return digest.hexdigest()[:16]

    def relabelled(self, target: Vocabulary, owner: str) -> GraphSet:
        """Renumber the labels, by name, to those of ``target``, the vocabulary of ``owner``.

        The file's own ids stay, so that predictions can be scored against it.
        """
        own = self.vocabulary
        try:
            labels, class_ids = _by_name(self.labels, own.classes, own.class_ids, target.classes)
            predicates, predicate_ids = _by_name(
                self.relations[:, 2], own.predicates, own.predicate_ids, target.predicates
            )
        except ValueError as error:
            raise InputError(f'{self.source} does not fit {owner}: {error}.') from None
        return replace(
            self,
            vocabulary=replace(target, class_ids=class_ids, predicate_ids=predicate_ids),
            labels=labels,
            relations=np.column_stack([self.relations[:, :2], predicates]),
        )


def _by_name(
    labels: np.ndarray, names: Sequence[str], ids: Sequence[Id], target: Sequence[str]
) -> tuple[np.ndarray, tuple[Id, ...]]:
    """Return ``labels`` as positions in ``target``, and an id for each name of ``target``."""
    if names == target:
        return labels, tuple(ids)
    for name in (names[label] for label in np.unique(labels)):
        if name not in target:
            raise ValueError(f'{name!r} is not in its vocabulary')
        if names.count(name) > 1 or target.count(name) > 1:
            raise ValueError(f'the vocabularies differ, and {name!r} has more than one id')
    position = {name: index for index, name in enumerate(target)}
    mapping = np.array([position.get(name, -1) for name in names], dtype=np.int64)
    known = dict(zip(names, ids, strict=True))
    unused = max((id_ for id_ in ids if isinstance(id_, int)), default=0) + 1
    return mapping[labels], tuple(known.get(name, unused + i) for i, name in enumerate(target))
