"""The teacher of NICE's first step, after DeVries and Taylor, "Learning Confidence for
Out-of-Distribution Detection in Neural Networks" (2018)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS

from ..background import background_label
from ..ops.tally import Tally
from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from .base import LossDebiaser, PredictionDebiaser, ScoredPairs, TrainingPairs


@MODELS.register_module()
class LearnedConfidence(LossDebiaser, PredictionDebiaser):
    """Replaces the relation loss by one on annotated pairs alone, which learns a confidence k.

    A random half of the pairs get a hint: their loss is -log(k p + 1 - k) in place of -log p, where
    p is the probability of the ground-truth predicate. Classes are weighted by 1 / count, and each
    pair adds the penalty ``price`` x -log k. At prediction, background gets the probability 1 - k.

    Args:
        budget: The target for the mean of -log k. ``price`` moves by 1% a step to meet it.
    """

    reads_features = True
    class_weights: Tensor
    price: Tensor

    def __init__(self, task: str, budget: float = 0.3) -> None:
        super().__init__(task)
        self.budget = budget

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Create the confidence layer, the inverse-frequency weights and the penalty weight."""
        self.confidence, self.spent = nn.Linear(head.relation_dim, 1), Tally(2, 1)
        weights = 1 / torch.tensor(spec.statistics.predicate_counts).clamp(min=1)
        self.register_buffer('class_weights', F.pad(weights, (0, 1)), persistent=False)
        self.register_buffer('price', torch.tensor(0.1))

    def loss_weights(self, pairs: TrainingPairs) -> float:
        """Return 0, which switches off the model's own relation loss."""
        return 0.0

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Return the hinted cross-entropy and the confidence penalty of the annotated pairs."""
        real, sure, unsure = self._log_probs(pairs)
        labels = pairs.labels
        annotated = labels != background_label(real.size(1))
        right = real.gather(1, (labels * annotated)[:, None])
        hinted = torch.rand_like(right) < 0.5
        losses = -(sure + right).logaddexp(unsure).where(hinted, right)[:, 0]
        weights = self.class_weights[labels]
        self.spent.add(-sure, annotated.long())
        cost = -(sure[:, 0] * annotated).sum() / annotated.sum().clamp(min=1)
        return {
            'loss_hinted': (weights * losses).sum() / weights.sum().clamp(min=1e-12),
            'loss_confidence': self.price * cost,
        }

    def step(self) -> None:
        """Raise the penalty weight by 1% if the mean of -log k is over budget, else lower it."""
        cost, count = (part[1, 0] for part in self.spent.take())
        self.price /= torch.where(cost < self.budget, 1.01, 0.99).where(count > 0, 1)

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Return log-probabilities in which the predicates share k, and background has 1 - k."""
        real, sure, unsure = self._log_probs(pairs)
        return torch.cat([real + sure, unsure], dim=1)

    def _log_probs(self, pairs: ScoredPairs) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logs of the (m, P) probabilities among real predicates, of k and of 1 - k."""
        logit = self.confidence(pairs.features).float()
        real = pairs.logits[:, :-1].float().log_softmax(1)
        return real, F.logsigmoid(logit), F.logsigmoid(-logit)
