"""Losses for relations and objects.

A relation loss takes (m, P + 1) logits, (m,) labels, the (m,) mask of the pseudo-labels among them,
and the debiasers' (m,) weights. An object loss takes logits and labels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS

from .background import background_label


def mean_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy in float32, or 0 rather than NaN if there are no rows."""
    return F.cross_entropy(logits.float(), labels, reduction='sum') / max(len(labels), 1)


@MODELS.register_module()
class PooledCrossEntropy(nn.Module):
    """Cross-entropy averaged over annotated, background and pseudo-labelled pairs together.

    This is the loss of ST-SGG's released code.

    Args:
        beta: The weight of a pseudo-labelled pair.
        conditional: A pseudo-label says only which predicate a pair has if it is related. The pair
            is still trained as unrelated, so that self-training leaves the ranking alone.
    """

    def __init__(self, beta: float = 1.0, conditional: bool = False) -> None:
        super().__init__()
        self.beta, self.conditional = beta, conditional

    def forward(
        self, logits: Tensor, labels: Tensor, pseudo: Tensor, weights: Tensor | float = 1.0
    ) -> Tensor:
        """Return the scalar loss of (m, P + 1) logits; ``pseudo`` masks the (m,) pseudo-labels."""
        unrelated = background_label(logits.size(1) - 1)
        if not self.conditional:
            losses = F.cross_entropy(logits.float(), labels, reduction='none')
            losses = losses.where(~pseudo, self.beta * losses)
        else:
            losses = F.cross_entropy(
                logits.float(), labels.where(~pseudo, unrelated), reduction='none'
            )
            losses = losses + self.of_pseudo_labels(logits, labels, pseudo)
        return self.reduce(weights * losses, labels == unrelated, pseudo)

    def of_pseudo_labels(self, logits: Tensor, labels: Tensor, pseudo: Tensor) -> Tensor:
        """Return the (m,) losses of the pseudo-labels alone, for pairs that nobody annotated."""
        among = logits[:, :-1] if self.conditional else logits
        return (
            self.beta * pseudo * F.cross_entropy(among.float(), labels * pseudo, reduction='none')
        )

    def reduce(self, losses: Tensor, background: Tensor, pseudo: Tensor) -> Tensor:
        """Average the (m,) losses over all pairs, whatever their kind."""
        return losses.sum() / max(len(losses), 1)


@MODELS.register_module()
class SeparateCrossEntropy(PooledCrossEntropy):
    """ST-SGG's Eq. 1 as printed: the sum of one mean for each of the three kinds of pair."""

    def reduce(self, losses: Tensor, background: Tensor, pseudo: Tensor) -> Tensor:
        """Sum the mean losses of the annotated, the background and the pseudo-labelled pairs."""
        kinds = torch.stack([~background & ~pseudo, background, pseudo])
        return ((kinds * losses).sum(1) / kinds.sum(1).clamp(min=1)).sum()


@MODELS.register_module()
class SoftmaxFocalLoss(nn.Module):
    """The mean of -alpha (1 - p) ** gamma log p, for the probability p of the true class."""

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0) -> None:
        super().__init__()
        self.alpha, self.gamma = alpha, gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the mean focal loss of (n, C + 1) logits against (n,) labels."""
        losses = F.cross_entropy(logits, labels, reduction='none')
        return self.alpha * ((-torch.expm1(-losses)) ** self.gamma * losses).mean()
