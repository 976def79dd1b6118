"""Zhang et al., "Fine-Grained Scene Graph Generation with Data Transfer" (ECCV 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import TASK_UTILS
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from ..features.geometry import overlap
from ..layers.frequency_bias import triplet_counts
from .base import commonest
from .relabeller import Relabeller, annotated_rows, rows_of, split_by


class Opinions(NamedTuple):
    """A PredCls teacher's predictions on some images. Box indices run over the whole split.

    Attributes:
        relations: (r,) rows of the split's relations.
        scores: (r, P) their probabilities, normalised over the foreground predicates.
        candidates: (c, 3) unannotated subject, object, and their best allowed predicate.
        background: (c,) the probability that they are unrelated.
    """

    relations: np.ndarray
    scores: np.ndarray
    candidates: np.ndarray
    background: np.ndarray


@TASK_UTILS.register_module()
@dataclass
class IETrans(Relabeller):
    """Moves relations to more informative predicates, and labels unannotated pairs.

    Args:
        internal: I-Trans moves this share of a general predicate's instances to each more
            informative one that the teacher confuses with it. 0 switches it off.
        external: E-Trans labels this share of the unannotated, overlapping pairs. 0 switches it
            off.
        frequent: E-Trans discards the labels of this commonest share of the predicates: 15 of
            Visual Genome's 50.
    """

    internal: float = 0.7
    external: float = 1.0
    frequent: float = 0.3

    def __post_init__(self) -> None:
        self.check_shares('internal', 'external', 'frequent')
        self.counts = triplet_counts(self.statistics)

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, values: Tensor
    ) -> Opinions:
        """Keep the teacher's scores for annotated pairs, and for the candidates of E-Trans.

        A candidate is an unannotated pair of overlapping boxes. It is given only a predicate that
        occurs between its two classes in training.
        """
        assert batch.labels is not None
        boxes = rows_of(graphs.box_offsets, images)
        relations, rows = annotated_rows(graphs, images, batch, pairs)
        scores = values[rows, :-1].softmax(1)

        allowed = self.counts[*batch.labels[pairs].unbind(1)] > 0
        free = overlap(*batch.boxes[pairs].unbind(1)) & allowed.any(1) & (self.external > 0)
        free[rows] = False
        logits = values[free]
        logits[:, :-1].masked_fill_(~allowed[free], -torch.inf)
        candidates = np.column_stack([boxes[pairs[free].numpy()], logits[:, :-1].argmax(1)])
        background = logits.softmax(1)[:, -1].numpy()
        return Opinions(relations, scores.numpy(), candidates, background)

    def relabel(self, graphs: GraphSet, opinions: Sequence[Opinions]) -> np.ndarray:
        """Return the relations after internal transfer, followed by those of external transfer."""
        seen = Opinions(*map(np.concatenate, zip(*opinions, strict=True)))
        relations = graphs.all_relations()
        order = np.argsort(seen.relations)
        rows = seen.relations[order]
        ends = graphs.labels[relations[rows, :2]]
        relations[rows, 2] = self._internal(ends, relations[rows, 2], seen.scores[order])
        return np.concatenate([relations, self._external(seen.candidates, seen.background)])

    def _internal(self, classes: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Take (r, 2) classes, (r,) predicates and (r, P) scores; return the new predicates."""
        new, totals = labels.copy(), self.statistics.predicate_counts.clip(min=1)
        for rows in split_by(classes @ [len(self.counts), 1]):
            own = labels[rows]
            attraction = self.counts[*classes[rows[0]]].numpy() / totals
            present = np.unique(own)
            # The most attractive predicate claims last, and so wins.
            for predicate in present[np.argsort(attraction[present], kind='stable')]:
                summed = scores[rows[own == predicate]].sum(0)
                donors = (summed > summed[predicate]) & (attraction < attraction[predicate])
                pool = rows[donors[own]]
                best = np.argsort(-scores[pool, predicate], kind='stable')
                new[pool[best[: int(self.internal * len(pool) + 1e-9)]]] = predicate
        return new

    def _external(self, candidates: np.ndarray, background: np.ndarray) -> np.ndarray:
        order = np.lexsort((candidates[:, 1], candidates[:, 0], background))
        chosen = candidates[order[: int(self.external * len(order) + 1e-9)]]
        return chosen[~commonest(self.statistics.predicate_counts, self.frequent)[chosen[:, 2]]]
