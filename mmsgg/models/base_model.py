"""What a runner needs of any model."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .detectors import Detector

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

    @torch.no_grad()
    def detect(self, batch: Batch) -> Batch:
        """Run the detector, unless the batch holds its outputs already.

        Each image goes alone, as into the cache: padding to a common size would change the result.
        """
        if not batch.inputs:
            return batch
        return batch.with_outputs([self.detector(**inputs) for inputs in batch.inputs])


def accepts(cfg: Cfg, argument: str) -> bool:
    """Tell whether the part that ``cfg`` names has a constructor argument."""
    kind = MODELS.get(cfg['type'])
    return kind is not None and argument in inspect.signature(kind).parameters


def build_part(cfg: Cfg | None, **supplied: Any) -> Any:
    return None if cfg is None else MODELS.build(cfg, default_args=supplied)
