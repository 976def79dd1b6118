"""The contract of detectors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL.Image import Image
from torch import Tensor, nn

from mmsgg.structures.batch import Batch

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Detector(nn.Module):
    """From images and their boxes, given or detected, to features. It never sees labels.

    A subclass implements :meth:`prepare` and ``forward`` for one image, and may implement
    :meth:`extract_feat` for a batch. While it is frozen and no pipeline changes the images, it runs
    once per image and its outputs are cached in float16. Its batch norms and dropout always stay
    in evaluation mode. A constructor with the arguments ``vocabulary`` or ``task`` is given them.

    These outputs have a fixed meaning, and stay in float32:

    - ``detections``: (n, 4) pixel boxes. They take the place of the given ones; that is SGDet.
    - ``logits``: (n, C + 1) class logits, background last.
    - ``class_boxes``: (n, C, 4) each detection's box under each class, if that differs.
    """

    #: The tasks that its features can support.
    tasks: tuple[str, ...] = ('predcls', 'sgcls')
    #: The width of each output, by name. Without outputs, no image file is opened.
    channels: dict[str, int]
    #: False if the outputs are too large to keep. It then runs in every step.
    cached: bool = True
    #: Whether its class scores have been trained on the dataset's annotations.
    knows_dataset: bool = True
    #: False if it trains with the head. The model sets it, from its config.
    frozen: bool = True
    #: Its share of the learning rate then: the head's rate would undo pretraining.
    lr_mult: float = 0.01
    #: The options in its config that the model reads.
    MODEL_OPTIONS = ('frozen', 'lr_mult')

    @property
    def trunk(self) -> Detector | None:
        """The first part of the network, if any, that stays frozen while the rest is fine-tuned.

        It has a cache of its own, and sees no boxes. Its outputs and the ``boxes`` take the place
        of :meth:`prepare`'s.
        """
        return None

    def settings(self) -> object:
        """Return, as JSON values, what decides the outputs besides config, weights and code."""
        return None

    def unfreeze(self) -> None:
        """Get ready to be trained. A detector that only names its network must hold it now."""

    def init_for_training(self) -> None:
        """Give it the weights from which a ``DetectorStage`` starts."""
        self.init_weights()

    def init_weights(self) -> None:
        """Load pretrained weights. Not called when a checkpoint supplies them."""

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Turn an RGB image and its (n, 4) pixel boxes into the keyword arguments of ``forward``.

        This runs on the CPU in a loader thread. ``forward`` returns a dict of tensors that can be
        joined with other images' along the first axis. In SGDet, only training images have boxes.
        """
        raise NotImplementedError

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Return each image's outputs. They must not depend on the other images of the batch."""
        return [self(**one) for one in inputs]

    def loss(self, batch: Batch) -> dict[str, Any]:
        """Return the detection losses to add while it trains with the head, if it has any."""
        return {}

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode whatever ``mode`` is, so batch norm statistics never change."""
        return super().train(False)
