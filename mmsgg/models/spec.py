from dataclasses import dataclass

from mmsgg.structures import Statistics, Vocabulary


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
