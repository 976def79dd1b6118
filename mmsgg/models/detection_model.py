from typing import Self

from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import foreground_probs
from .base_model import BatchModel, Cfg
from .detections import label_nms
from .detectors import MMDetDetector
from .ranking import object_graphs


@MODELS.register_module()
class DetectionModel(BatchModel):
    """Trains a detector alone, all but its trunk. Its graphs have objects and no relations."""

    learns_from = 'boxes'
    detector: MMDetDetector

    def __init__(
        self, vocabulary: Vocabulary, statistics: Statistics, detector: Cfg, task: str = 'sgdet'
    ) -> None:
        if task != 'sgdet':
            raise InputError(f'A detector alone cannot do the task {task}, only sgdet.')
        super().__init__(vocabulary, statistics, task, detector)
        if (trunk := self.detector.trunk) is not None:
            trunk.requires_grad_(False)

    def init_weights(self, detector_loaded: bool = False) -> None:
        if not detector_loaded:
            self.detector.init_for_training()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.detector.net.train(mode)
        return self

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.detector.loss(batch)
        # Those of a DETR's earlier layers are named d0.loss_cls and so on: log them as one.
        earlier = [losses.pop(name) for name in list(losses) if '.' in name]
        if earlier:
            losses['loss_earlier_layers'] = sum(earlier)
        return losses

    def predict(self, batch: Batch) -> list[SceneGraph]:
        batch = self.detect(batch)
        probs = foreground_probs(batch.features['logits'])
        labels = label_nms(batch, probs)
        return object_graphs(batch, labels, probs.gather(1, labels[:, None])[:, 0])
