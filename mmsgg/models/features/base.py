from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..background import with_background
from ..detectors import Detector


@dataclass(frozen=True)
class Features:
    """The object and pair features that a relation head takes as input.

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
    """The trainable step from a detector's outputs to :class:`Features`.

    It is built with the detector's ``channels``, ``num_classes`` and ``labels_given``.
    """

    object_dim: int
    pair_dim: int

    def copy_from(self, detector: Detector) -> None:
        """Take starting weights from the loaded detector, if any fit."""

    def forward(self, batch: Batch) -> Features:
        """Compute the features of the batch's n objects from ``batch.features``."""
        raise NotImplementedError


def class_probs(batch: Batch, num_classes: int, labels_given: bool) -> Tensor:
    """Return (n, C + 1): one-hot at the given labels, else the softmax of the detector's logits."""
    if not labels_given:
        return batch.features['logits'].detach().float().softmax(1)
    assert batch.labels is not None
    probs = batch.boxes.new_zeros(batch.boxes.size(0), with_background(num_classes))
    return probs.scatter_(1, batch.labels[:, None], 1)
