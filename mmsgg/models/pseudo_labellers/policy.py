from typing import NamedTuple

from torch import Tensor, nn


class Evidence(NamedTuple):
    """One step's candidates by predicted class, over all ranks. Each field is (P,).

    ``passing`` counts those at or above the threshold, before the cap per image.
    """

    candidates: Tensor
    candidate_confidence: Tensor  # summed
    passing: Tensor
    passing_confidence: Tensor  # summed


class ThresholdPolicy(nn.Module):
    """Keeps a (P,) buffer of confidence thresholds. Built with the training ``statistics``."""

    thresholds: Tensor

    def update(self, evidence: Evidence) -> None:
        """Move the thresholds, once per step."""
        raise NotImplementedError
