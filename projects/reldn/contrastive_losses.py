"""Zhang et al., "Graphical Contrastive Losses for Scene Graph Parsing" (CVPR 2019)."""

import torch
from torch import Tensor

from mmsgg.models.background import background_label, best_foreground
from mmsgg.models.debiasers import LossDebiaser, TrainingPairs
from mmsgg.models.relation_heads import HeadSpec, RelationHead
from mmsgg.registry import MODELS


@MODELS.register_module()
class GraphicalContrastiveLosses(LossDebiaser):
    """Asks that an object's least likely true partner beats its most likely false one by a margin.

    It works around any head. Each loss is taken with subjects as anchors, and again with objects.

    Args:
        any_partner: The weight of the loss over all partners of an anchor.
        same_class: That of the loss among its partners of one class.
        same_predicate: That of the loss among its partners with one predicate: the true one of a
            related pair, and the predicted one of an unrelated pair.
    """

    def __init__(
        self,
        task: str,
        margin: float = 0.2,
        any_partner: float = 1.0,
        same_class: float = 0.5,
        same_predicate: float = 0.1,
    ) -> None:
        super().__init__(task)
        self.margin, self.any_partner = margin, any_partner
        self.same_class, self.same_predicate = same_class, same_predicate

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Note the size of the vocabulary."""
        self.num_classes, self.num_predicates = spec.num_classes, spec.num_predicates

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Return the three losses. A pseudo-labelled pair is neither a true nor a false partner."""
        affinity = 1 - pairs.logits.float().softmax(1)[:, -1]
        unrelated = pairs.labels == background_label(self.num_predicates)
        related, n = ~unrelated & ~pairs.pseudo, len(pairs.batch.boxes)
        predicates = best_foreground(pairs.logits.detach())[1].where(unrelated, pairs.labels)

        def by_kind(kinds: Tensor | int, count: int) -> Tensor:
            groups = (pairs.pairs * count + kinds).unbind(1)
            sides = [self.hinge(affinity, related, unrelated, own, n * count) for own in groups]
            return torch.add(*sides)

        return {
            'loss_any_partner': self.any_partner * by_kind(0, 1),
            'loss_same_class': self.same_class * by_kind(pairs.classes.flip(1), self.num_classes),
            'loss_same_predicate': self.same_predicate
            * by_kind(predicates[:, None], self.num_predicates),
        }

    def hinge(
        self, affinity: Tensor, related: Tensor, unrelated: Tensor, groups: Tensor, count: int
    ) -> Tensor:
        """Sum the hinges of the groups that have both kinds of pair, over their number plus 1.

        Args:
            affinity: (m,) the probability that each pair is related.
            groups: (m,) the group of each pair, out of ``count``.
        """
        # Affinities lie within [0, 1], so 2 and -1 mark a group that lacks one kind.
        weakest = affinity.new_full((count,), 2).scatter_reduce(
            0, groups, affinity.where(related, 2), 'amin'
        )
        strongest = affinity.new_full((count,), -1).scatter_reduce(
            0, groups, affinity.where(unrelated, -1), 'amax'
        )
        whole = (weakest < 2) & (strongest > -1)
        return (whole * (self.margin - weakest + strongest).relu()).sum() / (whole.sum() + 1)
