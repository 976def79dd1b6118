"""EGTR's relation losses: adaptive smoothing, hard sampling and connectivity.

A cell is one predicate of one ordered pair of queries.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.task_modules.matching import GIOU_WEIGHT
from mmsgg.registry import MODELS
from mmsgg.utils import InputError

# The focal term of Deformable DETR's matching cost.
CLASS_WEIGHT, ALPHA, EPS = 2, 0.25, 1e-8
PERFECT_COST = CLASS_WEIGHT * (1 - ALPHA) * math.log(EPS) - GIOU_WEIGHT


def match_quality(probs: Tensor, box_costs: Tensor, smoothing: float) -> Tensor:
    """Return (k,) how well each query detects the box that it is matched with, from 0 to 1.

    Args:
        probs: (k,) its probability for that box's class.
        box_costs: (k,) 5 x L1 distance - 2 x GIoU.
        smoothing: What a perfect match lacks of 1. With 0, every match has the quality 1.
    """
    if not smoothing:
        return torch.ones_like(probs)
    found = ALPHA * (1 - probs) ** 2 * -(probs + EPS).log()
    missed = (1 - ALPHA) * probs**2 * -(1 - probs + EPS).log()
    costs = CLASS_WEIGHT * (found - missed) + box_costs
    return (PERFECT_COST - math.log(smoothing / (1 - smoothing)) - costs).sigmoid()


def hardest(logits: Tensor, allowed: Tensor, quotas: Tensor) -> Tensor:
    """Return the mask of the (B,) ``quotas`` highest ``allowed`` logits in each row of (B, k)."""
    most = min(int(quotas.max()), logits.size(1))
    best = logits.masked_fill(~allowed, -torch.inf).topk(most).indices
    within = torch.arange(most, device=logits.device) < quotas[:, None]
    return torch.zeros_like(allowed).scatter_(1, best, within) & allowed


class Targets(NamedTuple):
    """What the m pairs of B images are trained on. Each image has equally many, in a row.

    Attributes:
        images: B.
        true: (m, P) mask of the annotated and the pseudo-labelled cells.
        matched: (m,) mask of the pairs whose queries both have an annotated box.
        quality: (m,) the product of the two queries' :func:`match_quality`.
        pseudo: (m,) mask of the pairs with a pseudo-label.
        ignored: (m,) mask of the pairs of which a debiaser has left out a relation.
    """

    images: int
    true: Tensor
    matched: Tensor
    quality: Tensor
    pseudo: Tensor
    ignored: Tensor


@MODELS.register_module()
class HardTripletLoss(nn.Module):
    """Binary cross-entropy on the true cells and the hardest false ones, and on connectivity.

    A true cell's target is the pair's quality. A pseudo-label counts as an annotation.

    Args:
        negatives: False cells of matched pairs that an image keeps for each true one.
        non_matching: Likewise, for the pairs with an unmatched query.
        beta: The weight of a pseudo-label.
    """

    def __init__(
        self,
        negatives: int = 80,
        non_matching: int = 80,
        relation_weight: float = 15,
        connectivity_weight: float = 30,
        beta: float = 1.0,
    ) -> None:
        super().__init__()
        for name, count in (('negatives', negatives), ('non_matching', non_matching)):
            if not isinstance(count, int) or count < 0:
                raise InputError(f'model.relation_loss.{name} is {count!r}, not a count of cells.')
        self.negatives, self.non_matching, self.beta = negatives, non_matching, beta
        self.relation_weight, self.connectivity_weight = relation_weight, connectivity_weight

    def forward(self, logits: Tensor, targets: Targets, weights: Tensor) -> dict[str, Tensor]:
        """Return both losses of the head's (m, P + 1) logits, given the debiasers' (m,) weights."""
        predicates, connectivity = logits[:, :-1].float(), -logits[:, -1].float()
        rows, columns = self.sample(predicates.detach(), targets).nonzero().unbind(1)
        true, trust = targets.true[rows, columns], torch.where(targets.pseudo, self.beta, 1.0)
        relation = F.binary_cross_entropy_with_logits(
            predicates[rows, columns],
            true * targets.quality[rows],
            weights[rows] * trust[rows].where(true, 1),
            reduction='sum',
        )
        related = (targets.true.any(1) | targets.ignored).float()
        connected = F.binary_cross_entropy_with_logits(connectivity, related, trust)
        return {
            'loss_relation': self.relation_weight * relation / max(len(rows), 1),
            'loss_connectivity': self.connectivity_weight * connected,
        }

    def sample(self, logits: Tensor, targets: Targets) -> Tensor:
        """Return the (m, P) mask of the cells to train on, given their (m, P) logits."""
        false, matched = ~targets.true & ~targets.ignored[:, None], targets.matched[:, None]
        logits, kept, negative, non_matching = (
            cells.reshape(targets.images, -1)
            for cells in (logits, targets.true, false & matched, false & ~matched)
        )
        counts = kept.count_nonzero(1)
        kept = kept | hardest(logits, negative, self.negatives * counts)
        return (kept | hardest(logits, non_matching, self.non_matching * counts)).view_as(false)

    def of_pseudo_labels(self, logits: Tensor, labels: Tensor, pseudo: Tensor) -> Tensor:
        """Return the (m,) losses of the pseudo-labels of unlabelled images, from softmax logits."""
        return self.beta * pseudo * F.cross_entropy(logits, labels * pseudo, reduction='none')
