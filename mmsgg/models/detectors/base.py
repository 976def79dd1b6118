from typing import Self

import numpy as np
from PIL.Image import Image
from torch import Tensor, nn

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Detector(nn.Module):
    """The frozen part of a model: features for one image and its boxes, given or detected.

    It runs once per image, outside the training step, and its outputs are cached in float16. It
    never sees labels. A constructor with the arguments ``vocabulary`` or ``task`` is given them.

    These outputs have a fixed meaning, and stay in float32:

    - ``detections``: (n, 4) pixel boxes. They take the place of the given ones; that is SGDet.
    - ``logits``: (n, C + 1) class logits, background last.
    - ``class_boxes``: (n, C, 4) each detection's box under each class, if that differs.
    """

    #: The tasks that its features can support.
    tasks: tuple[str, ...] = ('predcls', 'sgcls')
    #: The width of each output, by name. Without outputs, no image file is opened.
    channels: dict[str, int]
    #: False if the outputs are too large to keep. It then runs in every step, image by image.
    cached: bool = True

    @property
    def trunk(self) -> Detector | None:
        """A first part that no stage trains, if any. It has a cache of its own.

        It sees no boxes. Its outputs and the ``boxes`` take the place of :meth:`prepare`'s.
        """
        return None

    def settings(self) -> object:
        """Return, as JSON values, what decides the outputs besides config, weights and code."""
        return None

    def init_weights(self) -> None:
        """Load pretrained weights. Not called when a checkpoint supplies them."""

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Turn an RGB image and its (n, 4) pixel boxes into the keyword arguments of ``forward``.

        This runs on the CPU in a loader thread. ``forward`` returns a dict of tensors that can be
        joined with other images' along the first axis. In SGDet, only training images have boxes.
        """
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        return super().train(False)
