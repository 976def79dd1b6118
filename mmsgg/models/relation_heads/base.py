from dataclasses import dataclass, field

from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..features import Features

# Pairs per chunk of per-pair work: bounds its memory in crowded images.
PAIR_CHUNK = 16384


@dataclass(frozen=True)
class HeadSpec:
    """What a head learns about its surroundings when it is built, as its ``spec`` argument.

    The counts leave background out. ``labels_given`` is true in PredCls.
    """

    num_classes: int
    num_predicates: int
    object_dim: int
    pair_dim: int
    word_dim: int
    labels_given: bool


@dataclass(frozen=True)
class HeadOutput:
    """What a head returns.

    Attributes:
        predicate_logits: (m, P + 1), background last.
        object_labels: (n,) the classes on which those logits rest; never background.
        object_logits: (n, C + 1), or None where labels are given.
        losses: The head's own extra losses. Their names contain 'loss'.
    """

    predicate_logits: Tensor
    object_labels: Tensor
    object_logits: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)


class RelationHead(nn.Module):
    """Maps objects and pairs to logits. Sampling, priors, losses and ranking are the model's."""

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score (m, 2) pairs of subject and object; the batch has at least one object.

        ``batch.labels`` is set in PredCls and in training, and is None otherwise.
        """
        raise NotImplementedError
