"""What the parts of a model are told when they are built."""

from dataclasses import dataclass
from typing import Any

from mmsgg.structures import Statistics, Vocabulary
from mmsgg.utils import InputError

from .builder import Cfg, build_part
from .layers.name_vectors import NameVectors
from .word_vectors import SentenceVectors, WordVectors


@dataclass(frozen=True)
class HeadSpec:
    """What a head or a neck learns about its surroundings when it is built, as its ``spec``.

    The counts leave background out. ``labels_given`` is true in PredCls, and wherever the head is
    not to refine the detector's labels. ``boxes_given`` is false in SGDet.
    """

    num_classes: int
    num_predicates: int
    object_dim: int
    pair_dim: int
    word_dim: int
    labels_given: bool
    boxes_given: bool
    vocabulary: Vocabulary
    statistics: Statistics
    classifier: Cfg | None = None
    word_vectors: WordVectors | None = None

    def build_classifier(self, in_features: int) -> Any:
        """Return the model's ``classifier``, by default a linear one, for features this wide."""
        cfg = self.classifier or {'type': 'LinearClassifier'}
        return build_part(cfg, in_features=in_features, spec=self)

    def name_vectors(self, kind: str) -> NameVectors:
        """Return the frozen text vectors of the 'classes' or the 'predicates'."""
        if not isinstance(encode := self.word_vectors, SentenceVectors):
            raise InputError(
                'A part that reads names as text needs word_vectors of the type SentenceVectors.'
            )
        return NameVectors(self.vocabulary, kind, encode.dim, encode, encode.source)
