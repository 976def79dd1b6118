"""What a model knows of the data that it was trained on."""

from dataclasses import dataclass

from .image_keys import ImageKeys
from .statistics import Statistics
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class DatasetMeta:
    """It comes from the training split, and travels in the checkpoint.

    Attributes:
        statistics: Of the relations that the run may see.
        full_statistics: Of all training relations; the same object, unless labels are limited.
        seen: The annotated images that the model, or one that it started from, was trained or
            validated on; None if that is not known.
        related_images: How many training images have relations; 0 if that is not known.
    """

    vocabulary: Vocabulary
    statistics: Statistics
    full_statistics: Statistics
    seen: ImageKeys | None = None
    related_images: int = 0
