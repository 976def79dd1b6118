from typing import Self

import numpy as np
from PIL.Image import Image
from torch import Tensor, nn


class Detector(nn.Module):
    """The frozen part of a model: features for one image and its boxes.

    It runs once per image, outside the training step, and its outputs are cached in float16. It
    never sees labels, so one cache serves every task.
    """

    #: The tasks that its features can support.
    tasks: tuple[str, ...] = ('predcls', 'sgcls')
    #: The width of each output, by name. Without outputs, no image file is opened.
    channels: dict[str, int]

    def init_weights(self) -> None:
        """Load pretrained weights. Not called when a checkpoint supplies them."""

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Turn an RGB image and its (n, 4) pixel boxes into the keyword arguments of ``forward``.

        This runs on the CPU in a loader thread. ``forward`` returns a dict of tensors that can be
        joined with other images' along the first axis.
        """
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        return super().train(False)
