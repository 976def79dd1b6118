"""The model whose weights serve any classes and predicates."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .features.geometry import area, iou
from .predictor import Inference
from .relation_heads import OpenVocabHead
from .scene_graph_model import SceneGraphModel

TASKS = ('predcls', 'sgcls', 'sgdet')
# Two detections with this IoU are one box under two names.
SAME_BOX = 0.9
# About the prior of the commonest class. It is fixed, so that no score depends on the other names.
COMMONEST = 5.0
# With an adapted detector, this gave the best F1 on 80 validation photos of Stanford VRD.
ADAPTED_THRESHOLD = 0.07


@MODELS.register_module()
class OpenVocabModel(SceneGraphModel):
    """An :class:`OpenVocabHead` behind a detector that finds classes by their names.

    The two weights and the calibration are for a zero-shot detector. One that has been adapted to
    the dataset has learned both preferences, and its scores are probabilities as they are.

    Args:
        prior_weight: The exponent on a class's frequency in annotations, by which the detector's
            score is multiplied.
        area_weight: In SGDet, the exponent on a box's share of the image. Annotators, like readers,
            care more for large objects.

    Attributes:
        calibration: (3, 3) for each of ``TASKS``: the slope and the offset from the log of a
            triplet's score to the logit of its being right, and the default threshold. A slope of
            0 stands for a task that has not been calibrated.
    """

    open_vocabulary = True
    relation_head: OpenVocabHead
    calibration: Tensor

    def __init__(
        self, prior_weight: float = 0.3, area_weight: float = 0.12, **options: Any
    ) -> None:
        super().__init__(**options)
        if not isinstance(self.relation_head, OpenVocabHead):
            raise InputError('OpenVocabModel needs a relation head of the type OpenVocabHead.')
        self.prior_weight, self.area_weight = prior_weight, area_weight
        self.register_buffer('calibration', torch.zeros(len(TASKS), 3))

    @property
    def _adapted(self) -> bool:
        return self.task != 'predcls' and self.detector.knows_dataset

    def _task_calibration(self) -> list[float]:
        """Return the slope, the offset and the threshold that hold for its task and detector."""
        if self._adapted:
            return [0, 0, ADAPTED_THRESHOLD]
        return self.calibration[TASKS.index(self.task)].tolist()

    @property
    def threshold(self) -> float:
        """The calibrated score from which a triplet is shown by default."""
        return self._task_calibration()[2]

    def calibrated(self, scores: np.ndarray) -> np.ndarray:
        """From (k,) triplet scores to the probability that an annotator would list each."""
        slope, offset, _ = self._task_calibration()
        return 1 / (1 + np.exp(-slope * np.log(scores.astype(float)) - offset)) if slope else scores

    def infer(self, batch: Batch, for_training: bool = False, keep: bool = False) -> Inference:
        """Score every pair, with the classes' prior applied to the detector's scores."""
        if self.task == 'predcls' or (self.task == 'sgcls' and self._adapted):
            return super().infer(batch, for_training, keep)
        batch, prior = self.extract_feat(batch), self.relation_head.class_prior()
        prior = self.prior_weight * (prior - COMMONEST).clamp(max=0)
        if self.task == 'sgcls':
            logits = batch.features['logits'] + torch.cat([prior, prior.new_zeros(1)])
            return super().infer(
                replace(batch, features=batch.features | {'logits': logits}), for_training, keep
            )
        found = super().infer(batch, for_training, keep)
        twins = iou(*batch.boxes[found.pairs].unbind(1)) >= SAME_BOX
        found.logits[twins, -1] = 30  # an object has no relation with itself
        if self._adapted:
            return found
        weights = prior[found.labels].exp() * area(batch.unit_boxes) ** self.area_weight
        return found._replace(scores=found.scores * weights)
