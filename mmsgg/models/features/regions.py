"""Features of a pair's two boxes, their union and where they touch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .compact import CompactFeatures, Standardise
from .geometry import contact, union
from .pooling import pool_regions

# How far the contact zone reaches past the boxes, as a share of the image.
MARGIN = 0.02


@MODELS.register_module()
class RegionFeatures(CompactFeatures):
    """The objects of :class:`CompactFeatures`, with pair features that hold pixels alone.

    The detector's ``map`` is projected to a few channels, and then averaged over the subject, the
    object, their union and their contact zone. So few values are quick to pool, and too few to
    tell the training images apart by.

    Args:
        region_dim: Those channels. A pair has four times as many features.
    """

    def __init__(self, channels: dict[str, int], region_dim: int = 16, **options: Any) -> None:
        super().__init__(channels, pair_dim=0, **options)
        self.reduce = None
        if not channels.keys() - {'logits'}:
            return
        if 'map' not in channels:
            raise InputError(
                f'RegionFeatures needs the output map; the detector has {", ".join(channels)}.'
            )
        self.pair_dim = 4 * region_dim
        self.reduce = nn.Sequential(
            Standardise(channels['map']), nn.Linear(channels['map'], region_dim, bias=False)
        )

    def pair_features(self, batch: Batch) -> Callable[[Tensor], Tensor]:
        """Return the function from (m, 2) pairs to their (m, 4 x region_dim) features."""
        if self.reduce is None:
            return super().pair_features(batch)
        cells = batch.features['map'].float()
        maps = self.reduce(cells.flatten(0, 2)).unflatten(0, cells.shape[:3]) * self.visual_gain
        own = pool_regions(maps, batch.images, batch.unit_boxes)

        def of_pairs(pairs: Tensor) -> Tensor:
            ends = batch.unit_boxes[pairs].unbind(1)
            boxes = torch.stack([union(*ends), contact(*ends, MARGIN)], dim=1)
            shared = pool_regions(maps, batch.images[pairs].flatten(), boxes.flatten(0, 1))
            return torch.cat([own[pairs], shared.unflatten(0, (-1, 2))], dim=1).flatten(1)

        return of_pairs
