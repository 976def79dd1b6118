"""The classifier of nearly every paper."""

from mmsgg.registry import MODELS

from ..background import with_background
from ..ops.linear import Linear
from ..spec import HeadSpec
from .base import Classifier


@MODELS.register_module()
class LinearClassifier(Linear, Classifier):
    """One row of weights and one bias for each predicate of the training vocabulary."""

    def __init__(self, in_features: int, spec: HeadSpec) -> None:
        super().__init__(in_features, with_background(spec.num_predicates))
