"""Inverse-frequency weights on the relation loss."""

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet

from .base import LossDebiaser, TrainingPairs


@MODELS.register_module()
class Reweighting(LossDebiaser):
    """Weighs an annotated pair by median(N) / N_c, as IE-Trans and ST-SGG do.

    N counts the labels being trained on, over the predicates that occur. Background and
    pseudo-labelled pairs keep their weight.

    Args:
        mean_one: Scale 1 / N_c to a mean of 1 over those predicates instead, as we assume of SePiR.
    """

    class_weights: Tensor

    def __init__(self, task: str, mean_one: bool = False) -> None:
        super().__init__(task)
        self.mean_one = mean_one
        self.register_buffer('class_weights', torch.empty(0), persistent=False)

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Compute the class weights from this stage's predicate counts; background gets 1."""
        counts = graphs.predicate_counts()
        seen = counts[counts > 0]
        weights = (1 / np.mean(1 / seen) if self.mean_one else np.median(seen)) / counts.clip(min=1)
        self.class_weights = self.class_weights.new_tensor([*weights, 1])

    def loss_weights(self, pairs: TrainingPairs) -> Tensor:
        """Return (m,) the class weight of each pair's label, or 1 for a pseudo-label."""
        return self.class_weights[pairs.labels].where(~pairs.pseudo, 1)
