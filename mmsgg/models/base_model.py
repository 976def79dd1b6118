"""What a runner needs of any model."""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from PIL.Image import Image
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures import SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .detectors import Detector
from .products import use_fast_products

# Weights in a layer from which rounding them once, and not in each call, saves time.
LARGE = 2**16
Cfg = dict[str, Any]
# Applies a function to (image indices, batch) for every training batch, and lists the results.
Scan = Callable[[Callable[[np.ndarray, Batch], Any]], list[Any]]


class _ToDevice(BaseDataPreprocessor):
    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        return {key: part.to(self.device) for key, part in data.items() if isinstance(part, Batch)}


class BatchModel(BaseModel):
    """A detector and a vocabulary, and a way from a :class:`Batch` to losses or to graphs.

    Building one reads no weights and downloads nothing; :meth:`init_weights` does.

    Args:
        vocabulary: Supplied by the runner, from the dataset or from a checkpoint.
        statistics: Likewise.
        task: 'predcls' (boxes and labels are given), 'sgcls' (boxes are) or 'sgdet' (neither).
    """

    #: What a training image must have: 'relations', 'boxes' (to train the detector), or 'images'.
    learns_from = 'relations'
    bfloat16_on = False
    pseudo_labeller: Any

    def __init__(
        self, vocabulary: Vocabulary, statistics: Statistics, task: str, detector: Cfg
    ) -> None:
        super().__init__(data_preprocessor=_ToDevice())
        self.vocabulary, self.statistics, self.task = vocabulary, statistics, task
        self.pseudo_labeller = None
        offered = {'vocabulary': vocabulary, 'task': task}
        wanted = {name: value for name, value in offered.items() if accepts(detector, name)}
        self.detector: Detector = build_part(detector, **wanted)
        use_fast_products(self.detector)
        if task not in self.detector.tasks:
            raise InputError(
                f'The detector {detector["type"]} cannot do the task {task}, only '
                f'{" and ".join(self.detector.tasks)}. Change --task or --detector.'
            )

    def init_weights(self, detector_loaded: bool = False) -> None:
        """Load the pretrained parts; the detector only if it has no weights yet."""
        raise NotImplementedError

    def before_training(self, scan: Scan) -> None:
        """Gather from the training images what the steps need and no checkpoint holds."""

    def after_step(self) -> None:
        """Update what is reduced over ranks. Every rank calls this after each optimiser step."""

    def forward(
        self, batch: Batch, mode: str = 'predict', unlabelled: Batch | None = None
    ) -> dict[str, Tensor] | list[SceneGraph]:
        if mode != 'loss':
            return self.predict(batch)
        return self.loss(batch) | ({} if unlabelled is None else self.unlabelled_loss(unlabelled))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def unlabelled_loss(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses on images whose relations nobody has annotated."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> list[SceneGraph]:
        """Return one graph per image."""
        raise NotImplementedError

    def max_batch_pairs(self, keep: bool = False) -> int:
        """Return how many pairs one batch may have at prediction, with features if ``keep``."""
        return sys.maxsize

    def check_memory(
        self, counts: Sequence[int] | np.ndarray, name: Callable[[int], str], keep: bool = False
    ) -> None:
        """Refuse images with too many boxes to predict; ``name`` describes one by its index."""

    def predict_in_bfloat16(self) -> None:
        """Use mixed precision from now on. This rounds large weights: do not save or train."""
        self.bfloat16_on = True
        for name, layer in self.named_modules():
            products = isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.numel() >= LARGE
            # A detector needs float32 for its boxes, and rounds a copy of its backbone.
            if products and not name.startswith('detector.'):
                layer.bfloat16()

    def precision(self) -> AbstractContextManager[Any]:
        """Return the context in which to predict."""
        device = self.data_preprocessor.device.type
        return torch.autocast(device, torch.bfloat16) if self.bfloat16_on else nullcontext()

    @torch.no_grad()
    def see(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Return the detector's outputs for an RGB image and its (n, 4) boxes, with no cache."""
        if not self.detector.channels:
            return {}
        prepared, device = self.detector.prepare(image, boxes), self.data_preprocessor.device
        inputs = {key: value.to(device) for key, value in prepared.items()}
        with self.precision():
            if (trunk := self.detector.trunk) is not None:
                inputs = trunk(**inputs) | {'boxes': inputs['boxes']}
            return self.detector(**inputs)

    @torch.no_grad()
    def detect(self, batch: Batch) -> Batch:
        """Run the detector, unless the batch holds its outputs already.

        Each image goes alone, as into the cache: padding to a common size would change the result.
        """
        if not batch.inputs:
            return batch
        with self.precision():
            return batch.with_outputs([self.detector(**inputs) for inputs in batch.inputs])


def accepts(cfg: Cfg, argument: str) -> bool:
    """Tell whether the part that ``cfg`` names has a constructor argument."""
    kind = MODELS.get(cfg['type'])
    return kind is not None and argument in inspect.signature(kind).parameters


def build_part(cfg: Cfg | None, **supplied: Any) -> Any:
    if cfg is None:
        return None
    if (kind := MODELS.get(cfg['type'])) is not None:
        options = inspect.signature(kind).parameters
        unknown = sorted(cfg.keys() - options.keys() - {'type', '_scope_'})
        if unknown and all(one.kind != one.VAR_KEYWORD for one in options.values()):
            known = ', '.join(name for name in options if name not in supplied) or 'none'
            raise InputError(f'{cfg["type"]} has no option {unknown[0]!r}. Its options: {known}.')
    return MODELS.build(cfg, default_args=supplied)
