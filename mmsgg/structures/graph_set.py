"""The one in-memory form of annotations."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mmsgg.utils import InputError
from mmsgg.utils.records import Id, as_id

from .graph import Sample, SceneGraph
from .vocabulary import Vocabulary, find_names

IMAGE_FIELDS = ('image_ids', 'names', 'paths', 'sizes')
BOX_FIELDS = ('boxes', 'labels', 'scores', 'crowd')
# What decides a run. Saved runs hold this hash, so the order must stay.
DIGESTED = ('image_ids', 'sizes', 'boxes', 'labels', 'box_offsets', 'relations', 'relation_offsets')


def _not_given() -> np.ndarray:
    return np.empty(0)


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
        names: (N,) what the annotations call each image, such as its file name; by default its id.
            An image keeps its name when the file is reordered or the dataset moved.
        scores: (n,) a detector's confidence in each box; by default 1.
        crowd: (n,) mask of the boxes that mark a crowd; by default none.
        upright: As in :class:`Sample`.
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
    names: np.ndarray = field(default_factory=_not_given)
    scores: np.ndarray = field(default_factory=_not_given)
    crowd: np.ndarray = field(default_factory=_not_given)
    upright: bool = False

    def __post_init__(self) -> None:
        if not len(self.names):
            object.__setattr__(self, 'names', self.image_ids)
        if not len(self.scores):
            object.__setattr__(self, 'scores', np.ones(len(self.boxes), np.float32))
        if not len(self.crowd):
            object.__setattr__(self, 'crowd', np.zeros(len(self.boxes), bool))

    def __len__(self) -> int:
        return len(self.image_ids)

    def __getitem__(self, index: int) -> Sample:
        objects = slice(*self.box_offsets[index : index + 2])
        relations = self.relations[slice(*self.relation_offsets[index : index + 2])]
        boxes, labels, scores, crowd = (getattr(self, name)[objects] for name in BOX_FIELDS)
        graph = SceneGraph(boxes, labels, relations, scores, np.ones(len(relations)), crowd)
        width, height = self.sizes[index].tolist()
        image_id = as_id(str(self.image_ids[index]))
        return Sample(image_id, str(self.paths[index]), (width, height), graph, self.upright)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def box_images(self) -> np.ndarray:
        """Return (n,) the index of each box's image."""
        return np.repeat(np.arange(len(self)), np.diff(self.box_offsets))

    def relation_images(self) -> np.ndarray:
        """Return (r,) the index of each relation's image."""
        return np.repeat(np.arange(len(self)), np.diff(self.relation_offsets))

    def all_relations(self) -> np.ndarray:
        """Return the (r, 3) relations, with box indices that run over all images."""
        return self.relations + self.box_offsets[self.relation_images(), None] * [1, 1, 0]

    def predicate_counts(self) -> np.ndarray:
        """Return (P,) the number of relations that have each predicate."""
        return np.bincount(self.relations[:, 2], minlength=len(self.vocabulary.predicates))

    def with_relations(self, relations: np.ndarray) -> GraphSet:
        """Replace the relations by rows like those of :meth:`all_relations`."""
        images = self.box_images()[relations[:, 0]]
        order = np.argsort(images, kind='stable')
        local = relations - self.box_offsets[images, None] * [1, 1, 0]
        offsets = np.searchsorted(images[order], np.arange(len(self) + 1))
        return replace(self, relations=local[order], relation_offsets=offsets)

    def without_repeats(self) -> GraphSet:
        """Remove duplicate relations, keeping the first of each."""
        relations = self.all_relations()
        codes = (
            relations @ [len(self.boxes), 1, 0] * len(self.vocabulary.predicates) + relations[:, 2]
        )
        return self.with_relations(relations[np.sort(np.unique(codes, return_index=True)[1])])

    def subset(self, keep: np.ndarray) -> GraphSet:
        """Return the images that the (N,) mask picks."""
        rows = dict.fromkeys(IMAGE_FIELDS, keep)
        rows |= dict.fromkeys(BOX_FIELDS, keep[self.box_images()])
        rows['relations'] = keep[self.relation_images()]
        fields: dict[str, Any] = {name: getattr(self, name)[own] for name, own in rows.items()}
        for name in ('box_offsets', 'relation_offsets'):
            fields[name] = np.append(0, np.diff(getattr(self, name))[keep].cumsum())
        return replace(self, **fields)

    def select(self, indices: np.ndarray) -> GraphSet:
        """Return the images ``indices``, which are in rising order."""
        return self.subset(np.isin(np.arange(len(self)), indices))

    def with_boxes(self, keep: np.ndarray) -> GraphSet:
        """Keep the boxes that the (n,) mask picks, and the relations among them."""
        relations, before = self.all_relations(), np.append(0, keep.cumsum())
        relations = relations[keep[relations[:, :2]].all(1)]
        rows = {name: getattr(self, name)[keep] for name in BOX_FIELDS}
        return replace(self, box_offsets=before[self.box_offsets], **rows).with_relations(
            np.column_stack([before[relations[:, :2]], relations[:, 2]])
        )

    def without_objects(self) -> GraphSet:
        """Return the bare images: what a detector may see of a test split."""
        return self.with_boxes(np.zeros(len(self.boxes), dtype=bool))

    def with_labels(
        self, vocabulary: Vocabulary, classes: np.ndarray, predicates: np.ndarray
    ) -> GraphSet:
        """Map labels through the lookup arrays ``classes`` and ``predicates``.

        Annotations whose label maps to -1 are removed.
        """
        relations = np.column_stack([self.relations[:, :2], predicates[self.relations[:, 2]]])
        new = replace(self, vocabulary=vocabulary, labels=classes[self.labels], relations=relations)
        if (relations[:, 2] < 0).any():
            new = new.with_relations(new.all_relations()[relations[:, 2] >= 0])
        return new.with_boxes(new.labels >= 0) if (new.labels < 0).any() else new

    def with_merged_names(self) -> GraphSet:
        """Merge equivalent names and drop background; see :meth:`Vocabulary.merged`."""
        merged = self.vocabulary.merged()
        return self if merged[0] == self.vocabulary else self.with_labels(*merged)

    def related_images(self) -> np.ndarray:
        """Return the indices of the images in which two different objects are related."""
        return np.unique(self.relation_images()[self.relations[:, 0] != self.relations[:, 1]])

    def digest(self) -> str:
        """Return a hash of the annotations that is the same wherever the files lie."""
        digest = hashlib.sha256(repr(self.vocabulary).encode())
        for name in DIGESTED:
            digest.update(getattr(self, name).tobytes())
        return digest.hexdigest()[:16]

    def relabelled(self, target: Vocabulary, owner: str) -> GraphSet:
        """Renumber the labels, by name, to those of ``target``, the vocabulary of ``owner``.

        The file's own ids stay, so that predictions can be scored against it.
        """
        if (own := self.vocabulary).class_sources and own == target:  # it may have a name twice
            return self
        try:
            classes, class_ids = _by_name(self.labels, own.classes, own.class_ids, target.classes)
            predicates, predicate_ids = _by_name(
                self.relations[:, 2], own.predicates, own.predicate_ids, target.predicates
            )
        except ValueError as error:
            raise InputError(f'{self.source} does not fit {owner}: {error}.') from None
        vocabulary = Vocabulary(target.classes, target.predicates, class_ids, predicate_ids)
        return self.with_labels(vocabulary, classes, predicates)


def _by_name(
    labels: np.ndarray, names: Sequence[str], ids: Sequence[Id], target: Sequence[str]
) -> tuple[np.ndarray, tuple[Id, ...]]:
    """Return the position in ``target`` of each of ``names``, and an id for each of ``target``."""
    mapping = find_names(names, target)
    if (unknown := mapping[labels] < 0).any():
        raise ValueError(f'{names[labels[unknown.argmax()]]!r} is not in its vocabulary')
    known = dict(zip(mapping.tolist(), ids, strict=True))
    unused = max((id_ for id_ in ids if isinstance(id_, int)), default=0) + 1
    return mapping, tuple(known.get(label, unused + label) for label in range(len(target)))
