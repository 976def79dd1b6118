"""Class-specific adaptive thresholding with momentum: section 4 of Kim et al., "Adaptive
Self-training Framework for Fine-grained Scene Graph Generation" (ICLR 2024)."""

import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from .policy import Evidence, ThresholdPolicy, count_ratios, top_confidences


@MODELS.register_module()
class CATM(ThresholdPolicy):
    """Thresholds that rise fast for frequent predicates and fall fast for rare ones.

    A class with passing candidates moves towards their mean confidence at the rate
    (N_k / N_1) ** alpha_inc, where N_k is the k-th highest training count and k is the class's
    rank. One whose candidates all fail moves towards their mean at (N_(P+1-k) / N_1) ** alpha_dec.

    Args:
        initial: The first threshold, or 'validation' for those of ``ClassThresholds``.
        rate: One rate for all classes and both directions, in place of those above.
        follow_all: Eq. 2 as printed: move towards the mean of all candidates in both cases.
    """

    rate_inc: Tensor
    rate_dec: Tensor

    def __init__(
        self,
        statistics: Statistics,
        alpha_inc: float,
        alpha_dec: float,
        initial: float | str = 1e-6,
        rate: float | None = None,
        follow_all: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(initial, str) and initial != 'validation':
            raise InputError(f"CATM's initial is {initial!r}, not a number or 'validation'.")
        self.initial, self.follow_all = initial, follow_all
        # A count of 0 would freeze its own threshold, and stop the commonest class's from falling.
        ratios = count_ratios(statistics)
        order = ratios.argsort(descending=True, stable=True)
        reverse = torch.empty_like(ratios).scatter_(0, order, ratios[order.flip(0)])
        for name, rates in (('rate_inc', ratios**alpha_inc), ('rate_dec', reverse**alpha_dec)):
            self.register_buffer(name, rates if rate is None else rates.fill_(rate), False)
        first = 1 if isinstance(initial, str) else initial
        self.register_buffer('thresholds', torch.full_like(ratios, first))

    def calibrates_at(self, step: int) -> bool:
        """Calibrate only before the first step, and only if ``initial`` is 'validation'."""
        return step == 0 and self.initial == 'validation'

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Start each threshold at the 99th percentile of its predicate's confidences."""
        self.thresholds.copy_(top_confidences(confidences, guesses, 0.01, len(self.thresholds)))

    def update(self, evidence: Evidence) -> None:
        """Raise the thresholds that a candidate passed, and lower those that all failed.

        A predicate without candidates in this step keeps its threshold.
        """
        rising = evidence.passing > 0
        narrow = rising & (not self.follow_all)
        total = torch.where(narrow, evidence.passing_confidence, evidence.candidate_confidence)
        count = torch.where(narrow, evidence.passing, evidence.candidates)
        rate = torch.where(rising, self.rate_inc, self.rate_dec) * (count > 0)
        self.thresholds.lerp_(total / count.clamp(min=1), rate)
