"""The weights of Graph R-CNN's predicate loss."""

import torch
from torch import Tensor

from mmsgg.models.background import background_label
from mmsgg.models.debiasers import LossDebiaser, TrainingPairs
from mmsgg.registry import MODELS


@MODELS.register_module()
class BalancedBackground(LossDebiaser):
    """Makes a batch's unrelated pairs weigh as much together as its related ones."""

    def loss_weights(self, pairs: TrainingPairs) -> Tensor:
        """Return (m,) weights with a mean of 1. A pair that the head has pruned gets 0."""
        related = pairs.labels != background_label(pairs.logits.size(1) - 1)
        kinds = torch.stack([related, ~related])
        if pairs.output.open_pairs is not None:
            kinds &= pairs.output.open_pairs
        weights = (kinds / kinds.sum(1, keepdim=True).clamp(min=1)).sum(0)
        return weights * len(weights) / weights.sum().clamp(min=1)
