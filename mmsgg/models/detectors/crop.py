from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmsgg.registry import MODELS

from .base import IMAGENET_MEAN, IMAGENET_STD, Detector
from .folding import Folded, fastest_layout

CROPS_AT_ONCE, GPU_CROPS_AT_ONCE = 16, 512


@MODELS.register_module()
class CropDetector(Detector):
    """Features for given boxes from an image classifier's backbone.

    Each box is cut out and resized, which shows a small object in as much detail as a large one.
    The whole image gives one coarse map, from which the features of any pair can be pooled; so the
    cache grows with the boxes, not with the pairs.

    Outputs:
        objects: (n, sum(backbone_channels)), every backbone level averaged over the crop.
        map: (1, h, w, map_channels), the last level under a fixed random projection.

    Args:
        backbone: A module from normalised RGB to a tuple of maps, such as one of mmdet's.
        backbone_channels: The channels of those maps.
        crop_size: The side of the square to which boxes are resized, in pixels.
        image_size: The same for the whole image.
    """

    mean: Tensor
    std: Tensor
    projection: Tensor

    def __init__(
        self,
        backbone: dict[str, Any],
        backbone_channels: list[int],
        crop_size: int,
        image_size: int,
        map_channels: int,
    ) -> None:
        super().__init__()
        self.backbone = MODELS.build(backbone)
        self.lr_mult = getattr(self.backbone, 'lr_mult', self.lr_mult)
        self.folded = Folded()
        self.crop_size, self.image_size = crop_size, image_size
        self.channels = {'objects': sum(backbone_channels), 'map': map_channels}
        self.register_buffer('mean', torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer('std', torch.tensor(IMAGENET_STD), persistent=False)
        # A seed of its own lets runs with any seed share the cache.
        generator = torch.Generator().manual_seed(0)
        signs = torch.randint(2, (backbone_channels[-1], map_channels), generator=generator) * 2 - 1
        self.register_buffer('projection', signs / backbone_channels[-1] ** 0.5)

    def init_weights(self) -> None:
        """Initialise the backbone, which loads its pretrained weights if it has any."""
        self.backbone.init_weights()

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Return the resized (1, H, W, 3) ``image`` and the (n, S, S, 3) ``crops``, as uint8."""

        def resized(side: int, box: Any = None) -> np.ndarray:
            return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box))

        # Every crop covers at least one pixel of the image.
        starts = boxes[:, :2].clip(0, np.array(image.size) - 1)
        ends = boxes[:, 2:].clip(starts + 1, image.size)
        crops = [resized(self.crop_size, box) for box in np.hstack([starts, ends]).tolist()]
        shape = (len(boxes), self.crop_size, self.crop_size, 3)
        return {
            'image': torch.tensor(resized(self.image_size)[None]),
            'crops': torch.from_numpy(np.array(crops, dtype=np.uint8).reshape(shape)),
        }

    def forward(self, image: Tensor, crops: Tensor) -> dict[str, Tensor]:
        """Compute the outputs for (B, H, W, 3) images and (n, S, S, 3) crops, in uint8 RGB."""
        objects = [
            torch.cat([level.mean((2, 3)) for level in self._levels(chunk)], dim=1)
            for chunk in crops.split(CROPS_AT_ONCE if crops.is_cpu else GPU_CROPS_AT_ONCE)
        ]
        last = self._levels(image)[-1]
        return {'objects': torch.cat(objects), 'map': last.permute(0, 2, 3, 1) @ self.projection}

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Run the backbone on all images together, and on all of their crops together."""
        both = self(*(torch.cat([one[key] for one in inputs]) for key in ('image', 'crops')))
        objects = both['objects'].split([len(one['crops']) for one in inputs])
        parts = zip(objects, both['map'].split(1), strict=True)
        return [{'objects': own, 'map': image_map} for own, image_map in parts]

    def _levels(self, pixels: Tensor) -> tuple[Tensor, ...]:
        planes = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
        return self.folded(self.backbone, fastest_layout(planes))
