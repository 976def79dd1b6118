from dataclasses import dataclass

import numpy as np

from .graph_set import GraphSet
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Statistics:
    """Triplet and predicate counts of the training set, which are saved in the checkpoint.

    Attributes:
        triplets: (t, 4) subject class, object class, predicate and count, for those that occur.
        overlaps: (k, 3) subject class, object class and the count of ordered pairs of overlapping
            boxes, annotated or not, for those that occur. An image in which no boxes overlap
            counts all of its pairs.
        predicate_counts: (P,) training relations of each predicate.
        num_classes: The number of object classes, without background.
    """

    triplets: np.ndarray
    overlaps: np.ndarray
    predicate_counts: np.ndarray
    num_classes: int

    @classmethod
    def empty(cls, vocabulary: Vocabulary) -> Statistics:
        """Return the counts of no training images at all."""
        rows, counts = np.empty((0, 4), np.int64), np.zeros(len(vocabulary.predicates), np.int64)
        return cls(rows, rows[:, :3], counts, len(vocabulary.classes))

    @classmethod
    def of(cls, graphs: GraphSet) -> Statistics:
        """Count over the images of ``graphs`` that have relations."""
        classes, predicates = len(graphs.vocabulary.classes), len(graphs.vocabulary.predicates)
        ends = graphs.all_relations()[:, :2]
        shape = (classes, classes, predicates)
        codes = np.ravel_multi_index((*graphs.labels[ends].T, graphs.relations[:, 2]), shape)
        codes, counts = np.unique(codes, return_counts=True)
        return cls(
            triplets=np.column_stack([*np.unravel_index(codes, shape), counts]),
            overlaps=_count_overlaps(graphs, classes),
            predicate_counts=graphs.predicate_counts(),
            num_classes=classes,
        )

    @classmethod
    def of_overlapping(cls, graphs: GraphSet) -> Statistics:
        """Count only relations whose boxes share a pixel, and only the images that have one.

        Scene-Graph-Benchmark.pytorch counts its frequency table so, though it trains on all
        relations. Its boxes include their last pixel, so boxes that touch share one.
        """
        relations = graphs.all_relations()
        a, b = graphs.boxes[relations[:, 0]], graphs.boxes[relations[:, 1]]
        extent = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]) + 1
        return cls.of(graphs.with_relations(relations[(extent > 0).all(1)]))


def _count_overlaps(graphs: GraphSet, classes: int) -> np.ndarray:
    codes, counts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    images = graphs.related_images()
    sizes = np.diff(graphs.box_offsets)[images]
    # Images with equally many boxes stack into one array.
    for n in np.unique(sizes):
        rows = graphs.box_offsets[images[sizes == n], None] + np.arange(n)
        others = ~np.eye(n, dtype=bool)
        for chunk in np.array_split(rows, 1 + rows.size * n // 1_000_000):
            a, b = graphs.boxes[chunk][:, :, None], graphs.boxes[chunk][:, None]
            extent = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
            counted = (extent > 0).all(-1) & others
            counted[~counted.any((1, 2))] = others
            labels = graphs.labels[chunk]
            pairs = (labels[:, :, None] * classes + labels[:, None])[counted]
            found = np.unique_counts(pairs)
            codes.append(found.values)
            counts.append(found.counts)
    unique, rows = np.unique(np.concatenate(codes), return_inverse=True)
    totals = np.bincount(rows, np.concatenate(counts)).astype(np.int64)
    return np.column_stack([*np.divmod(unique, max(classes, 1)), totals])
