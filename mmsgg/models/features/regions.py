"""Features of a pair's two boxes, their union and where they touch."""

from collections.abc import Callable

import torch
from torch import Tensor

from mmsgg.structures.batch import Batch

from .geometry import contact, union
from .pooling import pool_regions

REGIONS = 4
# How far the contact zone reaches past the boxes, as a share of the image.
MARGIN = 0.02


def region_features(batch: Batch, maps: Tensor) -> Callable[[Tensor], Tensor]:
    """Return the function from (m, 2) pairs to (m, 4 x C) averages of the (B, h, w, C) maps.

    They are over the subject, the object, their union and their contact zone.
    """
    own = pool_regions(maps, batch.images, batch.unit_boxes)

    def of_pairs(pairs: Tensor) -> Tensor:
        subjects, objects = batch.unit_boxes[pairs].unbind(1)
        boxes = torch.stack([union(subjects, objects), contact(subjects, objects, MARGIN)], dim=1)
        shared = pool_regions(maps, batch.images[pairs].flatten(), boxes.flatten(0, 1))
        return torch.cat([own[pairs], shared.unflatten(0, (-1, 2))], dim=1).flatten(1)

    return of_pairs
