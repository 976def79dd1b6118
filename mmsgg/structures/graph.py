from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL.Image import Image

from mmsgg.utils.images import load_image
from mmsgg.utils.records import Id


@dataclass(frozen=True)
class SceneGraph:
    """The objects and triplets of one image, as ground truth or as a prediction.

    Attributes:
        boxes: (n, 4) x1, y1, x2, y2 in the pixels of the original image.
        labels: (n,) 0-based classes.
        relations: (r, 3) subject index, object index and 0-based predicate.
        scores: (n,) confidence in each label; 1 in annotations.
        relation_scores: (r,) score of each whole triplet; 1 in annotations.
        crowd: (n,) mask of the true boxes that mark a crowd, as COCO's ``iscrowd`` does.
        fields: Any further values with a row for each box, such as masks or track ids, by name.
        given_pairs: Of a prediction in PredCls: the same objects with triplets on the annotated
            pairs alone, scored by the predicate's probability given that the pair is related.
    """

    boxes: np.ndarray
    labels: np.ndarray
    relations: np.ndarray
    scores: np.ndarray
    relation_scores: np.ndarray
    crowd: np.ndarray | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    given_pairs: SceneGraph | None = None

    def triplets(self) -> np.ndarray:
        """Return (r, 3): the subject's class, the object's class and the predicate."""
        return np.column_stack([self.labels[self.relations[:, :2]], self.relations[:, 2]])


@dataclass(frozen=True)
class Sample:
    """One image of a dataset.

    Attributes:
        size: The width and height in pixels that its boxes refer to.
        upright: Whether the boxes refer to the image after its EXIF rotation. This decides only
            where ``size`` fits both orientations.
    """

    image_id: Id
    path: str
    size: tuple[int, int]
    graph: SceneGraph
    upright: bool = False

    def load_image(self) -> Image:
        """Return the RGB image in the orientation of its boxes."""
        return load_image(self.path, self.size, self.upright)
