"""A detector as a model of its own, for the stage that trains it."""

from typing import Any, Self

from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import SceneGraph
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import foreground_probs
from .base import BaseSceneGraphModel
from .detections import label_nms
from .detectors import Detector
from .task_modules.ranking import object_graphs


def detection_losses(detector: Detector, batch: Batch) -> dict[str, Tensor]:
    """Return a detector's own losses on a batch whose ``inputs`` it has yet to run on."""
    losses = detector.loss(batch)
    # Those of a DETR's earlier layers are named d0.loss_cls and so on: log them as one.
    if earlier := [losses.pop(name) for name in list(losses) if '.' in name]:
        losses['loss_earlier_layers'] = sum(earlier)
    return losses


@MODELS.register_module()
class DetectionModel(BaseSceneGraphModel):
    """Trains a detector alone, with its trunk unless frozen. It predicts no relations."""

    learns_from = 'boxes'

    def __init__(self, task: str = 'sgdet', **options: Any) -> None:
        if task != 'sgdet':
            raise InputError(f'A detector alone cannot do the task {task}, only sgdet.')
        super().__init__(task, **options)
        self.detector.lr_mult = 1
        if (trunk := self.detector.trunk) is not None and self.detector.frozen:
            trunk.requires_grad_(False)

    @property
    def trains_detector(self) -> bool:
        """Always True, since the detector is all that this model trains."""
        return True

    def init_parts(self, detector_loaded: bool) -> None:
        """Give the detector its initial weights, unless a checkpoint has supplied them."""
        if not detector_loaded:
            self.detector.init_for_training()

    def train(self, mode: bool = True) -> Self:
        """Set the mode of the detector's parts too, which it keeps in evaluation mode itself."""
        super().train(mode)
        for part in self.detector.children():
            part.train(mode)
        return self

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the detector's own losses."""
        return detection_losses(self.detector, batch)

    def forward_by_batch(self, batch: Batch) -> tuple[Tensor, ...]:
        """Return the (n, 4) detections and their (n, C + 1) logits."""
        return (batch := self.extract_feat(batch)).boxes, batch.features['logits']

    def predict_by_batch(self, batch: Batch) -> list[SceneGraph]:
        """Return each image's detections, labelled by label NMS, as a graph without relations."""
        batch = self.extract_feat(batch)
        probs = foreground_probs(batch.features['logits'])
        labels = label_nms(batch, probs)
        return object_graphs(batch, labels, probs.gather(1, labels[:, None])[:, 0])
