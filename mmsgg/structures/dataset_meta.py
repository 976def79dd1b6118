"""What a model knows of the data that it was trained on."""

from dataclasses import dataclass

from .image_keys import ImageKeys
from .statistics import Statistics
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class DatasetMeta:
    """The vocabulary and statistics of the training split, which are saved in the checkpoint.

    Attributes:
        statistics: The counts of the relations that the run may train on.
        full_statistics: The counts of all training relations; the same object, unless labels are
            limited.
        seen: The annotated images that the model, or one that it started from, was trained or
            validated on; None if that is not known.
        related_images: How many training images have relations; 0 if that is not known.
    """

    vocabulary: Vocabulary
    statistics: Statistics
    full_statistics: Statistics
    seen: ImageKeys | None = None
    related_images: int = 0
