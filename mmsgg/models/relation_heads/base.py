from dataclasses import dataclass, field

from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..features import Features


@dataclass(frozen=True)
class HeadOutput:
    """What a head returns.

    Attributes:
        predicate_logits: (m, P + 1), background last.
        object_labels: (n,) the classes on which those logits rest; never background.
        object_logits: (n, C + 1), or None where the given or the detector's labels stand.
        losses: The head's own extra losses. Their names contain 'loss'.
        open_pairs: (m,) mask of the pairs that may be pseudo-labelled, if a neck decides that.
    """

    predicate_logits: Tensor
    object_labels: Tensor
    object_logits: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)
    open_pairs: Tensor | None = None


class RelationHead(nn.Module):
    """Maps objects and pairs to logits. Sampling, priors, losses and ranking are the model's.

    Name its last layer ``classify``: the inferencer returns that layer's input as the relation
    features.
    """

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score (m, 2) pairs of subject and object; the batch has at least one object.

        ``batch.labels`` is set where labels are given and in training, and is None otherwise.
        In SGDet training, a head that predicts labels meets background among them.
        """
        raise NotImplementedError
