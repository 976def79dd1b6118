from pathlib import Path

import numpy as np
from PIL import Image

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet

from ..base import SceneGraphDataset
from ..formats.by_image import ImageRecord, join_images, numbered

CLASSES, PREDICATES, SIZE = 150, 50, (800, 600)
# Boxes in successive training images, in proportion.
SPREAD = np.array([5, 8, 10, 12, 15, 20])


@DATASETS.register_module()
class RandomScenes(SceneGraphDataset):
    """Random boxes on a noise image, with Visual Genome's vocabulary sizes. Good only for timing.

    A test image has ``boxes`` boxes, and a training image as many on average. Every second box is
    the subject of a relation. The image is written to ``data_root``.
    """

    published = True  # all scenes share one image, and all must stay

    def __init__(self, data_root: str, boxes: int, images: int, cache_dir: str) -> None:
        super().__init__(data_root, cache_dir)
        self.boxes, self.images = boxes, images

    def read(self, split: str) -> GraphSet:
        """Write the noise image, and generate the split's boxes from a fixed seed."""
        rng, path = np.random.default_rng(0), Path(self.root, 'noise.jpg')
        Image.fromarray(rng.integers(0, 256, (*SIZE[::-1], 3), np.uint8)).save(path)
        shares = np.resize(SPREAD, self.images) if split == 'train' else np.ones(1)
        shares, records = shares / shares.mean(), []
        for number, count in enumerate((shares * self.boxes).round().clip(2, 1000).astype(int)):
            starts = rng.random((count, 2)) * (500, 400)
            boxes = np.hstack([starts, starts + 20 + rng.random((count, 2)) * (270, 170)])
            relations = [(i, i + 1, int(rng.integers(PREDICATES))) for i in range(0, count - 1, 2)]
            labels = rng.integers(CLASSES, size=count)
            records.append(
                ImageRecord(str(number), path, SIZE, boxes.tolist(), labels.tolist(), relations)
            )
        names = (
            [f'{kind} {i}' for i in range(n)]
            for kind, n in (('class', CLASSES), ('predicate', PREDICATES))
        )
        return join_images(self.root, numbered(*names), records)
