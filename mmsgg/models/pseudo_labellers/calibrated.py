"""The thresholds that ST-SGG compares CATM with (its sections 3.3, B.2 and C.2). All are read off
the confidences on the validation images; none reads a validation label."""

import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from .policy import Evidence, ThresholdPolicy, count_ratios, top_confidence, top_confidences


@MODELS.register_module()
class ClassThresholds(ThresholdPolicy):
    """Fixed for each predicate, where the most confident ``share`` of its guesses begins."""

    def __init__(self, statistics: Statistics, share: float = 0.01) -> None:
        super().__init__()
        self.share = share
        self.register_buffer('thresholds', torch.ones(len(statistics.predicate_counts)))

    def calibrates_at(self, step: int) -> bool:
        return step == 0

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        count = len(self.thresholds)
        self.thresholds.copy_(top_confidences(confidences, guesses, self.share, count))

    def update(self, evidence: Evidence) -> None:
        pass


@MODELS.register_module()
class ConstantThreshold(ClassThresholds):
    """One for all predicates, where the most confident ``share`` of all guesses begins."""

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        self.thresholds.copy_(top_confidence(confidences, self.share))


@MODELS.register_module()
class FrequencyWeightedThresholds(ClassThresholds):
    """(1 - mix) x the class threshold + mix x the predicate's count over the highest count."""

    def __init__(self, statistics: Statistics, share: float = 0.01, mix: float = 0.5) -> None:
        super().__init__(statistics, share)
        self.mix, self.ratios = mix, count_ratios(statistics)

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        super().calibrate(confidences, guesses)
        self.thresholds.lerp_(self.ratios.to(self.thresholds), self.mix)


@MODELS.register_module()
class RisingThresholds(ClassThresholds):
    """Class thresholds that rise as in Dash: -log(threshold) halves every ``half_life`` steps."""

    def __init__(self, statistics: Statistics, share: float = 0.01, half_life: int = 2000) -> None:
        super().__init__(statistics, share)
        self.exponent = 0.5 ** (1 / half_life)

    def update(self, evidence: Evidence) -> None:
        self.thresholds.pow_(self.exponent)


@MODELS.register_module()
class ValidationMeanThresholds(ClassThresholds):
    """Each predicate's mean confidence, measured anew every ``interval`` steps."""

    def __init__(self, statistics: Statistics, interval: int = 100) -> None:
        super().__init__(statistics)
        self.interval = interval

    def calibrates_at(self, step: int) -> bool:
        return step % self.interval == 0

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        # A predicate that is never guessed keeps its threshold.
        device = self.thresholds.device
        self.thresholds.scatter_reduce_(
            0, guesses.to(device), confidences.to(device), 'mean', include_self=False
        )
