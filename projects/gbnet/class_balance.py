"""Cui et al., "Class-Balanced Loss Based on Effective Number of Samples" (CVPR 2019)."""

import numpy as np
from torch import Tensor

from mmsgg.models.debiasers import Reweighting, TrainingPairs
from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError


@MODELS.register_module()
class ClassBalancedWeights(Reweighting):
    """Weighs a predicate with n relations by 1 / (1 - beta ** n), scaled to a mean of 1.

    Background counts as endlessly frequent. A pseudo-labelled pair keeps that weight.
    """

    def __init__(self, task: str, beta: float = 0.999) -> None:
        super().__init__(task)
        if not 0 <= beta < 1:
            raise InputError(f'ClassBalancedWeights needs 0 <= beta < 1, not {beta}.')
        self.beta = beta

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Compute the (P + 1,) weights. Predicates that never occur take no part in their mean."""
        counts = np.append(graphs.predicate_counts(), np.inf)
        weights = 1 / (1 - self.beta ** counts.clip(min=1))
        self.class_weights = self.class_weights.new_tensor(weights / weights[counts > 0].mean())

    def loss_weights(self, pairs: TrainingPairs) -> Tensor:
        """Return the (m,) weights of the pairs' labels."""
        return self.class_weights[pairs.labels].where(~pairs.pseudo, self.class_weights[-1])
