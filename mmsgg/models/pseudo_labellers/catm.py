"""Class-specific adaptive thresholding with momentum: section 4 of Kim et al., "Adaptive
Self-training Framework for Fine-grained Scene Graph Generation" (ICLR 2024)."""

import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from .policy import Evidence, ThresholdPolicy


@MODELS.register_module()
class CATM(ThresholdPolicy):
    """Thresholds that rise fast for frequent predicates and fall fast for rare ones.

    A class with passing candidates moves towards their mean confidence at the rate
    (N_k / N_1) ** alpha_inc, where N_k is the k-th highest training count and k is the class's
    rank. One whose candidates all fail moves towards their mean at (N_(P+1-k) / N_1) ** alpha_dec.
    """

    rate_inc: Tensor
    rate_dec: Tensor

    def __init__(
        self, statistics: Statistics, alpha_inc: float, alpha_dec: float, initial: float = 1e-6
    ) -> None:
        super().__init__()
        # A count of 0 would freeze its own threshold, and stop the commonest class's from falling.
        counts = torch.tensor(statistics.predicate_counts).clamp(min=1)
        ratios = counts / counts.max()
        order = counts.argsort(descending=True, stable=True)
        reverse = torch.empty_like(ratios).scatter_(0, order, ratios[order.flip(0)])
        self.register_buffer('rate_inc', ratios**alpha_inc, persistent=False)
        self.register_buffer('rate_dec', reverse**alpha_dec, persistent=False)
        self.register_buffer('thresholds', torch.full_like(ratios, initial))

    def update(self, evidence: Evidence) -> None:
        rising = evidence.passing > 0
        total = torch.where(rising, evidence.passing_confidence, evidence.candidate_confidence)
        count = torch.where(rising, evidence.passing, evidence.candidates)
        rate = torch.where(rising, self.rate_inc, self.rate_dec) * (count > 0)
        self.thresholds.lerp_(total / count.clamp(min=1), rate)
