"""Chiou et al., "Recovering the Unbiased Scene Graphs from the Biased Ones" (ACM MM 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor

from mmsgg.registry import MODELS

from ..background import background_label, with_background
from ..ops.tally import Tally
from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from .base import LossDebiaser, PredictionDebiaser, ScoredPairs, TrainingPairs


@MODELS.register_module()
class DLFE(LossDebiaser, PredictionDebiaser):
    """Divides each predicate's probability by its label frequency, at prediction.

    That frequency is a running mean of the probability that the model gives the predicate on the
    pairs annotated with it. One factor scales all quotients to at most 1, and keeps their order.

    Args:
        rate: The update rate of the running mean.
        initial: The initial label frequency of every predicate.
    """

    frequencies: Tensor

    def __init__(self, task: str, rate: float = 0.1, initial: float = 0.03) -> None:
        super().__init__(task)
        self.rate, self.initial = rate, initial

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Create the (P,) buffer of label frequencies, which is saved in the checkpoint."""
        self.register_buffer('frequencies', torch.full((spec.num_predicates,), self.initial))
        self.seen = Tally(with_background(spec.num_predicates), 1)

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Record the probability of each annotated pair's predicate. No loss is added."""
        own = pairs.logits.detach().float().softmax(1).gather(1, pairs.labels[:, None])
        unrelated = background_label(len(self.frequencies))
        self.seen.add(own, pairs.labels.where(~pairs.pseudo, unrelated))
        return {}

    def step(self) -> None:
        """Update the label frequencies of the predicates that occurred in this step."""
        means, counts = (part[:-1, 0] for part in self.seen.take())
        self.frequencies.lerp_(means, self.rate * (counts > 0))

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Return the log of each probability over its label frequency; background has the rest."""
        probs, divisors = pairs.logits.float().softmax(1), self.frequencies + 1e-5
        kept = probs[:, :-1] * (divisors.min() / divisors)
        # Background takes up the rest, so that the softmax does not renormalise the quotients.
        rest = probs[:, -1:] + (probs[:, :-1] - kept).sum(1, keepdim=True)
        return torch.cat([kept, rest], dim=1).log()
