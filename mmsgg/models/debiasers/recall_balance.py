from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from .base import PredictionDebiaser, ScoredPairs


def rarities(statistics: Statistics) -> Tensor:
    """Return (P + 1,) what a hit adds to mean recall, in units of what it adds to recall.

    That is 1 / (P x the predicate's share of training); 0 for background and for an unseen one.
    """
    counts = torch.tensor(statistics.predicate_counts)
    return F.pad((counts.sum() / (len(counts) * counts)).where(counts > 0, 0), (0, 1))


@MODELS.register_module()
class RecallBalance(PredictionDebiaser):
    """Predicts for the highest expected R + strength x mR, given the model's probabilities.

    A hit is worth 1 + strength x rarity, so each predicate's odds are multiplied by that. Unlike
    logit adjustment, it hardly moves the common predicates against each other.

    Args:
        strength: By default the one that a ``TuneStage`` has saved with the weights, or else 0.
    """

    rarities: Tensor
    tuned: Tensor

    def __init__(self, task: str, strength: float | None = None) -> None:
        super().__init__(task)
        self.strength = strength
        self.register_buffer('tuned', torch.zeros(()))

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Compute the (P + 1,) rarity of each predicate from the training counts."""
        self.register_buffer('rarities', rarities(spec.statistics), persistent=False)

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Add log(1 + strength x rarity) to each predicate's logit."""
        strength = self.tuned if self.strength is None else self.strength
        return pairs.logits + (strength * self.rarities).log1p()
