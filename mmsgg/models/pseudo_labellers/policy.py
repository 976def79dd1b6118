from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics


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

    def calibrates_at(self, step: int) -> bool:
        """Tell whether :meth:`calibrate` is due before this step, counted from 0."""
        return False

    def calibrate(self, confidences: Tensor, guesses: Tensor) -> None:
        """Set thresholds from the (k,) confidences and predicted labels of validation pairs."""
        raise NotImplementedError


@MODELS.register_module()
class FixedThreshold(ThresholdPolicy):
    """The same given threshold for all predicates, throughout training."""

    def __init__(self, statistics: Statistics, value: float) -> None:
        super().__init__()
        self.register_buffer('thresholds', torch.ones(len(statistics.predicate_counts)) * value)

    def update(self, evidence: Evidence) -> None:
        """Leave the thresholds at their given value."""
        pass


def top_confidence(confidences: Tensor, share: float) -> Tensor:
    """Return the lowest of the highest ``share`` of (k,) confidences; 1 if there are none."""
    if not len(confidences):
        return torch.ones(())
    return confidences.topk(max(round(share * len(confidences)), 1)).values[-1]


def top_confidences(confidences: Tensor, guesses: Tensor, share: float, predicates: int) -> Tensor:
    """Return (P,) :func:`top_confidence` for each predicted class.

    A predicate that is never predicted gets the value over all predictions.
    """
    overall = top_confidence(confidences, share)
    classes = (confidences[guesses == predicate] for predicate in range(predicates))
    return torch.stack([top_confidence(own, share) if len(own) else overall for own in classes])


def count_ratios(statistics: Statistics) -> Tensor:
    """Return (P,) each training count over the highest. An unseen predicate counts as seen once."""
    counts = torch.tensor(statistics.predicate_counts).clamp(min=1)
    return counts / counts.max()
