"""The thresholds that ST-SGG compares CATM with (its sections 3.3, B.2 and C.2). All are read off
the confidences on the validation images; none reads a validation label."""

import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from .policy import Evidence, ThresholdPolicy, count_ratios, top_confidence, top_confidences


@MODELS.register_module()
class ClassThresholds(ThresholdPolicy):
    """A fixed threshold per predicate, which the top ``share`` of its predictions pass."""

    def __init__(self, statistics: Statistics, share: float = 0.01) -> None:
        super().__init__()
        self.share = share
        self.register_buffer('thresholds', torch.ones(len(statistics.predicate_counts)))

    def calibrates_at(self, step: int) -> bool:
        """Calibrate only before the first step."""
        return step == 0

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Set each threshold to the 1 - ``share`` quantile of its predicate's confidences."""
        count = len(self.thresholds)
        self.thresholds.copy_(top_confidences(confidences, guesses, self.share, count))

    def update(self, evidence: Evidence) -> None:
        """Leave the thresholds as they were calibrated."""
        pass


@MODELS.register_module()
class ConstantThreshold(ClassThresholds):
    """One fixed threshold, which the most confident ``share`` of all predictions pass."""

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Set every threshold to the 1 - ``share`` quantile of all confidences."""
        self.thresholds.copy_(top_confidence(confidences, self.share))


@MODELS.register_module()
class FrequencyWeightedThresholds(ClassThresholds):
    """Class thresholds that are higher for frequent predicates.

    Each is (1 - mix) x the class threshold + mix x the predicate's count over the highest count.
    """

    def __init__(self, statistics: Statistics, share: float = 0.01, mix: float = 0.5) -> None:
        super().__init__(statistics, share)
        self.mix, self.ratios = mix, count_ratios(statistics)

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Compute the class thresholds, and mix in each predicate's relative frequency."""
        super().calibrate(confidences, guesses)
        self.thresholds.lerp_(self.ratios.to(self.thresholds), self.mix)


@MODELS.register_module()
class RisingThresholds(ClassThresholds):
    """Class thresholds that rise as in Dash: -log(threshold) halves every ``half_life`` steps."""

    def __init__(self, statistics: Statistics, share: float = 0.01, half_life: int = 2000) -> None:
        super().__init__(statistics, share)
        self.exponent = 0.5 ** (1 / half_life)

    def update(self, evidence: Evidence) -> None:
        """Move every threshold one step towards 1, whatever the evidence."""
        self.thresholds.pow_(self.exponent)


@MODELS.register_module()
class ValidationMeanThresholds(ClassThresholds):
    """Thresholds at each predicate's mean validation confidence, measured at intervals."""

    def __init__(self, statistics: Statistics, interval: int = 100) -> None:
        super().__init__(statistics)
        self.interval = interval

    def calibrates_at(self, step: int) -> bool:
        """Calibrate before the first step, and then every ``interval`` steps."""
        return step % self.interval == 0

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Set each threshold to the mean confidence of the pairs predicted as its predicate."""
        # A predicate that is never guessed keeps its threshold.
        device = self.thresholds.device
        self.thresholds.scatter_reduce_(
            0, guesses.to(device), confidences.to(device), 'mean', include_self=False
        )
