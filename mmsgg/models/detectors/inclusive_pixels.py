"""mmdet's parts under the convention of maskrcnn-benchmark, where a width is x2 - x1 + 1.

Its checkpoints need them. mmdet's ``Legacy*`` parts follow mmdet 1, which rounds differently.
"""

from typing import Any

import torch
from mmdet.models.roi_heads import SingleRoIExtractor
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder
from torch import Tensor

from mmsgg.registry import MODELS, TASK_UTILS


def _grown(boxes: Tensor, pixels: int = 1) -> Tensor:
    return torch.cat([boxes[..., :-2], boxes[..., -2:] + pixels], dim=-1)


@TASK_UTILS.register_module()
class InclusiveAnchors(AnchorGenerator):
    """Anchors whose sides are rounded at the size of one cell, and then scaled."""

    def gen_single_level_base_anchors(
        self, base_size: float, scales: Tensor, ratios: Tensor, center: Any = None
    ) -> Tensor:
        """Return (ratios x scales, 4) anchors centred on the first cell; ``center`` is ignored."""
        widths = (base_size / ratios.sqrt()).round()
        sides = torch.stack([widths, (widths * ratios).round()], dim=1)
        reach = (sides[:, None] * scales[:, None] - 1).flatten(0, 1) / 2
        return (base_size - 1) / 2 + torch.cat([-reach, reach], dim=1)


@TASK_UTILS.register_module()
class InclusiveBoxCoder(DeltaXYWHBBoxCoder):
    """mmdet's delta box coder for boxes whose width is x2 - x1 + 1."""

    def encode(self, bboxes: Tensor, gt_bboxes: Tensor) -> Tensor:
        """Return the (n, 4) deltas from ``bboxes`` to ``gt_bboxes``, with inclusive sides."""
        return super().encode(_grown(bboxes), _grown(gt_bboxes))

    def decode(self, bboxes: Tensor, pred_bboxes: Tensor, max_shape: Any = None) -> Tensor:
        """Apply the deltas, and clip to the last pixel of the (height, width) ``max_shape``."""
        boxes = _grown(super().decode(_grown(bboxes), pred_bboxes), -1)
        if max_shape is None:
            return boxes
        height, width = max_shape[:2]
        return boxes.clamp(min=0).minimum(boxes.new_tensor([width - 1, height - 1] * 2))


@MODELS.register_module()
class InclusiveRoIExtractor(SingleRoIExtractor):
    """mmdet's RoI extractor, with FPN levels assigned as in maskrcnn-benchmark."""

    def map_roi_levels(self, rois: Tensor, num_levels: int) -> Tensor:
        """Return (n,) the FPN level of each of the (n, 5) RoIs, from its inclusive area."""
        return super().map_roi_levels(_grown(rois), num_levels)
