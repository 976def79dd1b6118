from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn

from mmsgg.structures.batch import Batch


@dataclass(frozen=True)
class Features:
    """What a relation head reads.

    Attributes:
        objects: (n, object_dim); without pixels the width is 0.
        class_probs: (n, C + 1) without gradient; one-hot in PredCls.
        of_pairs: From (m, 2) pairs to their (m, pair_dim) features. It is a function, so that a
            head can take many pairs in chunks.
        losses: The extractor's own losses, in training.
    """

    objects: Tensor
    class_probs: Tensor
    of_pairs: Callable[[Tensor], Tensor]
    losses: dict[str, Tensor] = field(default_factory=dict)


class FeatureExtractor(nn.Module):
    """The trainable step from a detector's frozen outputs to :class:`Features`.

    It is built with the detector's ``channels``, ``num_classes`` and ``labels_given``.
    """

    object_dim: int
    pair_dim: int

    def forward(self, batch: Batch) -> Features:
        raise NotImplementedError
