"""The two parts of BA-SGG: Guo et al., "From General to Specific: Informative Scene Graph
Generation via Balance Adjustment" (ICCV 2021)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet

from ..background import with_background
from ..relation_heads import HeadOutput, RelationHead
from ..segments import rank_in_group
from ..spec import HeadSpec
from .base import (
    DataDebiaser,
    LossDebiaser,
    PredictionDebiaser,
    ScoredPairs,
    commonest,
)


@MODELS.register_module()
class Undersampling(DataDebiaser):
    """Keeps only the first relations of each frequent predicate. The rest become unannotated.

    Args:
        frequent: The fraction of the predicates that count as frequent: 15 of Visual Genome's 50.
        limit: How many each keeps; but no more than the commonest other predicate has, so that a
            small dataset is balanced too.
    """

    def __init__(self, task: str, frequent: float = 0.3, limit: int = 2000) -> None:
        super().__init__(task)
        self.frequent, self.limit = frequent, limit

    def select(self, graphs: GraphSet) -> GraphSet:
        """Drop the relations of each frequent predicate beyond the limit, in dataset order."""
        counts, relations = graphs.predicate_counts(), graphs.all_relations()
        frequent = commonest(counts, self.frequent)
        limit = min(self.limit, counts[~frequent].max(initial=0) or self.limit)
        places = rank_in_group(torch.tensor(relations[:, 2]), torch.zeros(len(relations))).numpy()
        return graphs.with_relations(relations[~frequent[relations[:, 2]] | (places < limit)])


@MODELS.register_module()
class SemanticAdjustment(LossDebiaser, PredictionDebiaser):
    """Adds to each predicate's logit those of the predicates that it is mistaken for.

    The mistakes are the frequency baseline's on the training set. Their matrix has its rows
    normalised, is averaged with the identity, and applies in training and at prediction.
    """

    transition: Tensor

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Build the (P + 1, P + 1) transition matrix from the frequency baseline's confusions."""
        subjects, objects, predicates, counts = spec.statistics.triplets.T
        pairs = subjects * spec.num_classes + objects
        order = np.lexsort((predicates, -counts, pairs))
        guesses = predicates[order[np.searchsorted(pairs[order], pairs)]]
        confusion = np.zeros((with_background(spec.num_predicates),) * 2)
        np.add.at(confusion, (predicates, guesses), counts)
        rows = confusion / confusion.sum(1, keepdims=True).clip(min=1) + np.eye(len(confusion))
        transition = torch.tensor(rows / rows.sum(1, keepdims=True), dtype=torch.float32)
        self.register_buffer('transition', transition, persistent=False)

    def adjust_logits(self, pairs: ScoredPairs, logits: Tensor) -> Tensor:
        """Multiply the (m, P + 1) logits by the transition matrix, in float32."""
        return logits.float() @ self.transition.T

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Apply the same transition matrix as in training."""
        return self.adjust_logits(pairs, pairs.logits)
