"""Yan et al., "PCPL: Predicate-Correlation Perception Learning for Unbiased Scene Graph
Generation" (ACM MM 2020), in the form of DLFE's code."""

import torch
from torch import Tensor

from mmsgg.registry import MODELS

from ..background import with_background
from ..ops.tally import Tally
from ..relation_heads import RelationHead
from ..spec import HeadSpec
from .base import LossDebiaser, TrainingPairs


@MODELS.register_module()
class PCPL(LossDebiaser):
    """Weighs a class by how far the centre of its relation features lies from all the others.

    With D the mean of those distances, the weight is (D - min D + floor) / (max D - min D).

    Args:
        rate: The rate at which a class centre moves towards the features of its class.
    """

    reads_features = True
    centres: Tensor

    def __init__(self, task: str, rate: float = 0.5, floor: float = 0.09) -> None:
        super().__init__(task)
        self.rate, self.floor = rate, floor

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Create the (P + 1, relation_dim) class centres, with random initial values."""
        shape = with_background(spec.num_predicates), head.relation_dim
        self.register_buffer('centres', torch.randn(shape))
        self.seen = Tally(*shape)

    def loss_weights(self, pairs: TrainingPairs) -> Tensor:
        """Return (m,) weights from the distances between class centres, scaled to a mean of 1."""
        distances = torch.cdist(self.centres, self.centres).mean(1)
        # The divisor is the same for all classes, so the scaling to a mean of 1 cancels it.
        own = (distances - distances.min() + self.floor)[pairs.labels]
        return own / own.mean()

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Accumulate the relation features by class for :meth:`step`. No loss is added."""
        self.seen.add(pairs.features, pairs.labels)
        return {}

    def step(self) -> None:
        """Move each class centre towards the mean feature of its class in this step."""
        means, counts = self.seen.take()
        self.centres.lerp_(means, self.rate * counts / (counts + 1))
