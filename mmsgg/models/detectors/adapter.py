"""What the adapters for mmdet's detectors share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from mmsgg.structures import Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from mmsgg.utils.hub import model_file

from .base import IMAGENET_STD, Detector
from .folding import Folded
from .mmdet_net import Pixels, build_net, data_sample, net_config


class MMDetDetector(Detector):
    """An mmdet network as a detector for all three tasks, which ``DetectorStage`` can train.

    Args:
        net: An mmdet ``model`` config, whole or as changes to the shipped config named ``base``.
            Its number of classes is set to the dataset's.
        image_size: The short side to which images are resized, and the limit of the long one.
        max_detections: Per image, in SGDet.
        source: Where training starts: a Hugging Face model, or a folder, whose model.safetensors
            is an ImageNet backbone with torchvision's keys. None for random weights.
        cached: Whether its outputs go to the detector cache.
    """

    tasks = ('predcls', 'sgcls', 'sgdet')

    def __init__(
        self,
        vocabulary: Vocabulary,
        task: str,
        net: dict[str, Any],
        image_size: Sequence[int],
        max_detections: int = 80,
        source: str | None = None,
        cached: bool = True,
    ) -> None:
        super().__init__()
        self.classes, self.task = vocabulary.classes, task
        self.max_detections, self.source, self.cached = max_detections, source, cached
        self.config = net_config(net, len(self.classes))
        self.pixels = Pixels(image_size, self.config.data_preprocessor)
        self.net = build_net(self.config)
        self.folded = Folded()
        self.channels = self.describe_outputs()

    def describe_outputs(self) -> dict[str, int]:
        """Return the width of each output by name, or reject a network of the wrong kind."""
        raise NotImplementedError

    def settings(self) -> object:
        """Return the task, which decides whether boxes are detected or given."""
        return self.task

    def init_weights(self) -> None:
        """Raise ``InputError``: weights for the dataset's classes must come from a checkpoint."""
        raise InputError(
            "This detector needs weights for the dataset's classes. Pass --cfg-options "
            'detector_from=FILE, with a file from tools/import_checkpoint.py or the '
            'model.safetensors of a config in configs/detectors. See docs/reproducing.md.'
        )

    @torch.no_grad()
    def init_for_training(self) -> None:
        """Initialise the network as mmdet does, and load the ImageNet backbone of ``source``."""
        self.net.init_weights()
        if self.source is None:
            return
        weights = load_file(model_file(self.source, 'model.safetensors'))
        # The first layer absorbs this network's colour order and scale.
        first = weights['conv1.weight'] / torch.tensor(IMAGENET_STD)[:, None, None]
        first = first if self.pixels.rgb else first.flip(1)
        weights['conv1.weight'] = first * self.pixels.std[:, None, None]
        self.net.backbone.load_state_dict({k: v for k, v in weights.items() if 'fc.' not in k})

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Resize the image to ``image_size``. The boxes stay in the original pixels."""
        return self.pixels.prepare(image, boxes)

    def maps(self, pixels: Tensor) -> Sequence[Tensor]:
        """Like mmdet's ``extract_feat``, but faster while the network is frozen."""
        maps = self.folded(self.net.backbone, pixels)
        return self.net.neck(maps) if self.net.with_neck else maps

    def forward(self, image: Tensor, size: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """Take the (h, w, 3) resized RGB bytes, the (2,) original size and its (n, 4) boxes."""
        return self.extract_feat([dict(image=image, size=size, boxes=boxes)])[0]

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Run the backbone once for all images of a size; padding would change their results."""
        groups: dict[Any, list[int]] = {}
        for i, one in enumerate(inputs):
            # On the CPU, a batch would only take more memory.
            groups.setdefault(i if one['image'].is_cpu else one['image'].shape, []).append(i)
        outputs = {}
        for rows in groups.values():
            pixels = self.pixels([inputs[i]['image'] for i in rows])
            maps = self.maps(pixels)
            for k, i in enumerate(rows):
                own = [level[k : k + 1] for level in maps]
                outputs[i] = self.read_maps(own, pixels.shape[2:], **inputs[i])
        return [outputs[i] for i in range(len(inputs))]

    def read_maps(
        self, maps: list[Tensor], padded: Sequence[int], image: Tensor, size: Tensor, boxes: Tensor
    ) -> dict[str, Tensor]:
        """Return one image's outputs, given its (1, C, h, w) maps and its padded shape."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> dict[str, Any]:
        """Return mmdet's losses on ``batch.inputs``, of which a random half is mirrored."""
        mirrored = (torch.rand(len(batch.inputs)) < 0.5).tolist()
        images = [
            one['image'].flip(1) if mirror else one['image']
            for one, mirror in zip(batch.inputs, mirrored, strict=True)
        ]
        pixels = self.pixels(images)
        shapes = [image.shape[:2] for image in images]
        samples = self.targets(batch, shapes, pixels.shape[2:], mirrored)
        # mmdet gives boxes the type of the maps, and bfloat16 has too few digits for coordinates.
        last = self.net.neck if self.net.with_neck else self.net.backbone
        with last.register_forward_hook(lambda _, __, maps: tuple(one.float() for one in maps)):
            return self.net.loss(pixels, samples)

    @staticmethod
    def targets(
        batch: Batch,
        shapes: Sequence[Sequence[int]],
        padded: Sequence[int],
        mirrored: Sequence[bool],
    ) -> list[Any]:
        """Return the ground truth as ``DetDataSample`` objects, scaled to (h, w) ``shapes``."""
        assert batch.labels is not None
        boxes, labels = batch.unit_boxes.clamp(0, 1), batch.labels.split(batch.counts)
        boxes = boxes if batch.crowd is None else boxes * ~batch.crowd[:, None]  # not targets
        samples = []
        for i, own in enumerate(boxes.split(batch.counts)):
            if mirrored[i]:
                own = torch.stack([1 - own[:, 2], own[:, 1], 1 - own[:, 0], own[:, 3]], dim=1)
            real = (own[:, 2:] > own[:, :2]).all(1)
            scaled = own[real] * own.new_tensor(tuple(shapes[i])[::-1] * 2)
            samples.append(data_sample(shapes[i], padded, bboxes=scaled, labels=labels[i][real]))
        return samples
