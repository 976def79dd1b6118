"""Zhang et al., "Fine-Grained Scene Graph Generation with Data Transfer" (ECCV 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import TASK_UTILS
from mmsgg.structures import GraphSet, Statistics
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..features.geometry import overlap
from ..frequency_bias import triplet_counts
from ..pairs import find_pairs


class Opinions(NamedTuple):
    """What a PredCls teacher thinks of some images. Boxes are counted through the whole split.

    Attributes:
        relations: (r,) rows of the split's relations.
        scores: (r, P) their probabilities, among the real predicates.
        candidates: (c, 3) unannotated subject, object, and their best allowed predicate.
        background: (c,) the probability that they are unrelated.
    """

    relations: np.ndarray
    scores: np.ndarray
    candidates: np.ndarray
    background: np.ndarray


@TASK_UTILS.register_module()
@dataclass
class IETrans:
    """Relabels training annotations once, by the opinions of a trained model.

    Args:
        statistics: Of the original labels. Supplied by the stage.
        internal: I-Trans moves this share of a general predicate's instances to each more
            informative one that the teacher confuses with it. 0 switches it off.
        external: E-Trans labels this share of the unannotated, overlapping pairs. 0 likewise.
        frequent: E-Trans discards the labels of this commonest share of the predicates: 15 of
            Visual Genome's 50.
    """

    statistics: Statistics
    internal: float = 0.7
    external: float = 1.0
    frequent: float = 0.3

    def __post_init__(self) -> None:
        for name in ('internal', 'external', 'frequent'):
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f'relabeller.{name} is {share}, but must be a share from 0 to 1.')
        self.counts = triplet_counts(self.statistics)

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, logits: Tensor
    ) -> Opinions:
        """Reduce the (m, P + 1) logits of all pairs of ``batch``, the ``images`` of ``graphs``."""
        assert batch.labels is not None and batch.relations is not None
        boxes, relations = (
            np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in images])
            for offsets in (graphs.box_offsets, graphs.relation_offsets)
        )
        rows = find_pairs(batch, pairs, batch.relations[:, :2])
        found = rows < len(pairs)  # a relation of an object with itself has no pair
        scores = logits[rows[found], :-1].softmax(1)

        allowed = self.counts[*batch.labels[pairs].unbind(1)] > 0
        free = overlap(*batch.boxes[pairs].unbind(1)) & allowed.any(1) & (self.external > 0)
        free[rows[found]] = False
        logits = logits[free]
        logits[:, :-1].masked_fill_(~allowed[free], -torch.inf)
        candidates = np.column_stack([boxes[pairs[free].numpy()], logits[:, :-1].argmax(1)])
        background = logits.softmax(1)[:, -1].numpy()
        return Opinions(relations[found.numpy()], scores.numpy(), candidates, background)

    def relabel(self, graphs: GraphSet, opinions: Sequence[Opinions]) -> np.ndarray:
        """Return the new (r', 3) relations, with boxes counted through the whole split."""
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
        codes = classes @ [len(self.counts), 1]
        order = np.argsort(codes, kind='stable')
        for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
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
        ranking = np.argsort(-self.statistics.predicate_counts, kind='stable')
        return chosen[~np.isin(chosen[:, 2], ranking[: round(self.frequent * len(ranking))])]
