"""Transforms that move boxes. Unlike mmdet's, they also work for a model that reads no pixels."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from mmsgg.registry import TRANSFORMS

from .pipeline import Results, keep_boxes


@TRANSFORMS.register_module()
class Resize:
    """Resizes the image and its boxes.

    Args:
        scale: The new width and height. With ``keep_ratio``, the limits of the long and the short
            side, in either order, as in mmdet.
    """

    def __init__(self, scale: Sequence[int], keep_ratio: bool = False) -> None:
        self.scale, self.keep_ratio = tuple(scale), keep_ratio

    def __call__(self, results: Results) -> Results:
        old, new = np.array(results['img_shape'][1::-1]), np.array(self.scale)
        if self.keep_ratio:
            new = (old * (np.sort(new) / np.sort(old)).min()).round().clip(min=1).astype(int)
        if results['img'] is not None:
            image = Image.fromarray(results['img'].clip(0, 255).astype(np.uint8))
            results['img'] = np.array(image.resize(new.tolist(), Image.Resampling.BILINEAR))
        results['gt_bboxes'] = (results['gt_bboxes'] * np.tile(new / old, 2)).astype(np.float32)
        return results | {'img_shape': tuple(new[::-1].tolist())}


@TRANSFORMS.register_module()
class RandomFlip:
    """Mirrors the image with the probability ``prob``. The pipeline swaps left and right."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob

    def __call__(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        if results['img'] is not None:
            results['img'] = np.ascontiguousarray(results['img'][:, ::-1])
        boxes = results['gt_bboxes']
        boxes[:, [0, 2]] = results['img_shape'][1] - boxes[:, [2, 0]]
        return results | {'flip': True}


@TRANSFORMS.register_module()
class RandomCrop:
    """Cuts out a random window, with the probability ``prob``.

    Args:
        min_side: Each side of the window is at least this share of the image's.
        min_visible: A box of which a smaller share is left is removed, with its relations.
    """

    def __init__(self, min_side: float = 0.7, min_visible: float = 0.5, prob: float = 1.0) -> None:
        self.min_side, self.min_visible, self.prob = min_side, min_visible, prob

    def __call__(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        old = np.array(results['img_shape'][1::-1])
        size = (old * np.random.uniform(self.min_side, 1, 2)).round().clip(1, old).astype(int)
        x, y = np.random.randint(old - size + 1)
        if results['img'] is not None:
            results['img'] = results['img'][y : y + size[1], x : x + size[0]]
        before = results['gt_bboxes'].clip(0, np.tile(old, 2)) - [x, y, x, y]
        after = before.clip(0, np.tile(size, 2))
        areas = [(boxes[:, 2:] - boxes[:, :2] + 1).prod(1) for boxes in (before, after)]
        inside = ((before[:, :2] < size) & (before[:, 2:] > 0)).all(1)
        results['gt_bboxes'] = after.astype(np.float32)
        keep_boxes(results, inside & (areas[1] >= self.min_visible * areas[0]))
        return results | {'img_shape': tuple(size[::-1].tolist())}
