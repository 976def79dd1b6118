"""A minimal head, to copy."""

from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.detections import decide_labels
from mmsgg.models.features import Features
from mmsgg.models.layers import ObjectInput
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch


@MODELS.register_module()
class ProductHead(RelationHead):
    """Multiplies a pair's feature by the sum of a subject's and an object's projection.

    The model supplies ``spec``. Further arguments come from the config or, if they have the same
    names, from the ``head_defaults`` of the detector's file.
    """

    def __init__(self, spec: HeadSpec, position_dim: int = 128) -> None:
        super().__init__()
        self.spec = spec
        self.objects = ObjectInput(spec.num_classes, spec.object_dim, spec.word_dim, position_dim)
        self.roles = nn.Linear(self.objects.dim, 2 * spec.pair_dim)
        self.classify = nn.Linear(spec.pair_dim, with_background(spec.num_predicates))
        self.classify_objects = None
        if not spec.labels_given:
            self.classify_objects = nn.Linear(self.objects.dim, with_background(spec.num_classes))

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        objects = self.objects(batch, features)  # (n, dim), for all images of the batch
        as_subject, as_object = self.roles(objects).chunk(2, dim=1)
        ends = as_subject.index_select(0, pairs[:, 0]) + as_object.index_select(0, pairs[:, 1])
        logits = self.classify(ends * features.of_pairs(pairs))  # (m, P + 1)
        if self.classify_objects is None:
            assert batch.labels is not None
            return HeadOutput(logits, batch.labels)
        object_logits = self.classify_objects(objects)
        return HeadOutput(logits, decide_labels(batch, object_logits, self.spec), object_logits)
