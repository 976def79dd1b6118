"""How objects enter a head, and how their labels leave it."""

from torch import Tensor, nn

from mmsgg.models.background import background_label
from mmsgg.models.detections import decide_labels
from mmsgg.models.features import Features
from mmsgg.models.layers import ObjectInput
from mmsgg.models.relation_heads import HeadOutput, HeadSpec
from mmsgg.structures.batch import Batch


class ObjectFeature(nn.Module):
    """An object's RoI feature. Without pixels, its word vector and box embedding stand in."""

    def __init__(self, spec: HeadSpec, position_dim: int) -> None:
        super().__init__()
        self.dim, self.stand_in = spec.object_dim, None
        if not spec.object_dim:
            self.stand_in = ObjectInput(spec.num_classes, 0, spec.word_dim, position_dim)
            self.dim = self.stand_in.dim

    def forward(self, batch: Batch, features: Features) -> Tensor:
        """Return (n, dim) features."""
        return features.objects if self.stand_in is None else self.stand_in(batch, features)


def true_or_decided_labels(batch: Batch, object_logits: Tensor | None, spec: HeadSpec) -> Tensor:
    """Return (n,) foreground labels: the batch's where it has any, else by (n, C + 1) logits."""
    if object_logits is None:
        assert batch.labels is not None
        return batch.labels
    decided = decide_labels(batch, object_logits, spec)
    if batch.labels is None:
        return decided
    return batch.labels.where(batch.labels != background_label(spec.num_classes), decided)


def labelled_output(
    batch: Batch, logits: Tensor, object_logits: Tensor | None, spec: HeadSpec
) -> HeadOutput:
    """Join (m, P + 1) predicate logits with the labels of :func:`true_or_decided_labels`."""
    return HeadOutput(logits, true_or_decided_labels(batch, object_logits, spec), object_logits)
