from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..background import with_background
from .base import FeatureExtractor, Features, class_probs


def object_width(channels: dict[str, int]) -> int:
    """Return the width of a detector's feature for each object, or refuse one that has none."""
    if 'objects' not in channels:
        raise InputError(
            "SePiR works on the detector's feature for each object, and this detector has none. "
            'Change --detector, for example to detr.'
        )
    return channels['objects']


@MODELS.register_module()
class FrozenFeatures(FeatureExtractor):
    """The detector's own object features, with no weights and no pair features, as in SePiR.

    Where the detector has no classifier and no labels are given, all classes are equally probable.
    """

    pair_dim = 0

    def __init__(self, channels: dict[str, int], num_classes: int, labels_given: bool) -> None:
        super().__init__()
        self.object_dim = object_width(channels)
        self.num_classes, self.labels_given = num_classes, labels_given

    def forward(self, batch: Batch) -> Features:
        """Return the detector's object features in float32, with pair features of width 0."""
        objects = batch.features['objects'].float()
        if self.labels_given or 'logits' in batch.features:
            probs = class_probs(batch, self.num_classes, self.labels_given)
        else:
            probs = objects.new_zeros(len(objects), with_background(self.num_classes)).softmax(1)

        def of_pairs(pairs: Tensor) -> Tensor:
            return objects.new_zeros(len(pairs), 0)

        return Features(objects, probs, of_pairs)
