"""Features for given boxes from one pass of a pretrained backbone over the image."""

import inspect
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.utils import InputError
from mmsgg.utils.hub import load_pretrained

from ..features.pooling import average_to_grid, pool_regions
from ..ops.linear import use_fast_linear
from .base import Detector


@MODELS.register_module()
class BackboneDetector(Detector):
    """Any image backbone of transformers or timm, by its name on the Hugging Face hub.

    While it is frozen, the model file names the backbone and does not hold it.

    Outputs:
        objects: (n, width), the last feature map averaged over each box.
        map: (1, h, w, width), that map with at most ``map_size`` cells a side.

    Args:
        source: A Hugging Face model with safetensors weights, or a folder with one. Of an
            image-text model such as SigLIP, the image encoder is used.
        width: The channels of its last feature map.
        image_size: The side of the square to which images are resized, in pixels.
    """

    def __init__(self, source: str, width: int, image_size: int = 224, map_size: int = 12) -> None:
        super().__init__()
        self.source, self.image_size, self.map_size = source, image_size, map_size
        self.channels = {'objects': width, 'map': width}
        self.net: Any = None

    def unfreeze(self) -> None:
        """Load a copy of the backbone of its own, which trains and is saved with the model."""
        self.net = _backbone(self.source)

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Return the (S, S, 3) uint8 ``image``, and the (n, 4) ``boxes`` as shares of its size."""
        resized = image.resize((self.image_size,) * 2, Image.Resampling.BICUBIC)
        unit_boxes = torch.tensor(boxes / (image.size * 2), dtype=torch.float32)
        return {'image': torch.tensor(np.asarray(resized)), 'boxes': unit_boxes}

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        """Take what :meth:`prepare` returns."""
        return self.extract_feat([inputs])[0]

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Run the backbone on all images together."""
        maps = self._maps(torch.stack([one['image'] for one in inputs])).float()
        coarse = average_to_grid(maps, min(self.map_size, maps.size(1)))
        outputs = []
        for one, fine, small in zip(inputs, maps.split(1), coarse.split(1), strict=True):
            # A box without area, or outside the image, still gets the nearest cell.
            starts = one['boxes'][:, :2].clamp(0, 0.999)
            boxes = torch.cat([starts, one['boxes'][:, 2:].maximum(starts + 0.001)], dim=1)
            objects = pool_regions(fine, boxes.new_zeros(len(boxes), dtype=torch.long), boxes)
            outputs.append({'objects': objects, 'map': small})
        return outputs

    def _maps(self, images: Tensor) -> Tensor:
        """From (B, S, S, 3) uint8 RGB images to their last (B, h, w, width) feature maps."""
        net = _shared_backbone(self.source, images.device) if self.net is None else self.net
        mean, std = (torch.tensor(one, device=images.device) for one in _statistics(self.source))
        pixels = ((images / 255 - mean) / std).permute(0, 3, 1, 2)
        resizable = 'interpolate_pos_encoding' in inspect.signature(net.forward).parameters
        try:
            hidden = net(pixels, **{'interpolate_pos_encoding': True} if resizable else {})
        except (AssertionError, ValueError) as error:  # how timm and transformers refuse a size
            raise InputError(
                f'{self.source} does not take detector.image_size={self.image_size}: {error}'
            ) from None
        maps = _as_grid(hidden.last_hidden_state)
        if maps.size(3) != self.channels['map']:
            raise InputError(f'{self.source} needs detector.width={maps.size(3)}.')
        return maps


def _as_grid(hidden: Tensor) -> Tensor:
    """Return (B, h, h, C) from tokens, or from a square map with its channels first or last."""
    if hidden.ndim == 4:
        return hidden if hidden.size(1) == hidden.size(2) else hidden.permute(0, 2, 3, 1)
    side = math.isqrt(hidden.size(1))
    # The class token and any registers come first.
    return hidden[:, -(side**2) :].unflatten(1, (side, side))


def _backbone(source: str) -> Any:
    from transformers import AutoModel

    with torch.random.fork_rng([]):
        whole = load_pretrained(AutoModel, source, use_safetensors=True, dtype=torch.float32)
    net = getattr(whole, 'vision_model', whole)
    if net.main_input_name != 'pixel_values':
        raise InputError(f'{source} is a {whole.config.model_type}, which takes no images.')
    use_fast_linear(net)
    return net.eval()


@cache
def _shared_backbone(source: str, device: torch.device) -> Any:
    return _backbone(source).requires_grad_(False).to(device)


@cache
def _statistics(source: str) -> tuple[Sequence[float], Sequence[float]]:
    """Return the mean and the deviation of the RGB values, from 0 to 1, that a backbone expects."""
    from transformers import AutoImageProcessor

    processor = load_pretrained(AutoImageProcessor, source)
    if timm_config := getattr(processor, 'data_config', None):
        return timm_config['mean'], timm_config['std']
    return processor.image_mean, processor.image_std
