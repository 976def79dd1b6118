from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from .base import Detector
from .folding import Folded
from .mmdet_net import Pixels, data_sample


class DetrEncoder(Detector):
    """The trunk of :class:`AdaptedDetr`: a view of a DETR's backbone, neck and encoder.

    Outputs:
        memory: (h, w, width), at stride 32.
        size: (2,) the original width and height.
    """

    def __init__(self, net: Any, config: Any, pixels: Pixels, folded: Folded) -> None:
        super().__init__()
        self.backbone, self.neck, self.encoder = net.backbone, net.neck, net.encoder
        self.pixels, self.pre_transformer = pixels, net.pre_transformer
        self.folded = folded
        parts = ('data_preprocessor', 'backbone', 'neck', 'encoder', 'positional_encoding')
        self._settings = [pixels.short, pixels.long, *(config[part] for part in parts)]
        self.channels = {'memory': net.embed_dims}

    def settings(self) -> object:
        """Return the image size and the configs of the parts that decide the cached ``memory``."""
        return self._settings

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Resize the image as the whole DETR does."""
        return self.pixels.prepare(image, boxes)

    def forward(self, image: Tensor, size: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """Encode one resized (H, W, 3) uint8 RGB image. ``boxes`` is not used."""
        pixels = self.pixels([image])
        level = self.neck(self.folded(self.backbone, pixels))[-1].contiguous()
        inputs = self.pre_transformer([level], [data_sample(image.shape[:2], pixels.shape[2:])])[0]
        memory = self.encoder(inputs['feat'], inputs['feat_pos'], inputs['feat_mask'])
        return {'memory': memory[0].unflatten(0, level.shape[2:]), 'size': size}
