"""OWL-ViT, with scores that are adapted to a dataset's classes and to what its annotators mark."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.evaluation.matching import IOU_THRESHOLD
from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.structures.batch import Batch

from ..background import with_background
from ..features.geometry import area, iou
from ..features.pooling import average_to_grid
from ..layers.name_vectors import NameWeights
from .base import Detector
from .candidates import FLOOR, Candidates, detection_logits
from .hub import TransformersDetector
from .owl import class_logits

MAP_SIZE = 8
# A given box takes its scores from so many of the tokens whose boxes fit it best.
NEIGHBOURS = 16
# The widths of what `_box_code`, `_detection_cues` and `_label_cues` return.
BOX_CODE, DETECTION_CUES, LABEL_CUES = 9, 10, 3


@MODELS.register_module()
class AdaptedOwl(TransformersDetector):
    """OWL-ViT or OWLv2 as a cached trunk, and two linear models that correct its logits.

    One rescores the detections that NMS leaves; the other labels given boxes. Each adds weights
    that all classes share, on cues such as a box's rivals, to weights of the class, on the box's
    place and embedding. All start at zero, so a class with few examples stays as its name finds it.

    Args:
        candidates: So many detections are rescored, and the ``max_detections`` best stay.

    Outputs:
        objects: (n, text_dim) the embeddings of the tokens that stand for the boxes.
        map: (1, 8, 8, text_dim) those of all tokens, averaged to a coarse grid.
        logits: (n, C + 1).
        detections: In SGDet.
    """

    knows_dataset = True
    # Its weights start at zero, and not from pretraining.
    lr_mult = 1.0

    def __init__(
        self,
        vocabulary: Vocabulary,
        task: str,
        candidates: int = 200,
        classes_per_box: int = 5,
        **options: Any,
    ) -> None:
        super().__init__(vocabulary, task, classes_per_box=classes_per_box, **options)
        self.candidates, width = candidates, self.queries.table.size(1)
        self.channels = dict(objects=width, map=width, logits=with_background(len(self.classes)))
        self.detection_shared = nn.Parameter(torch.zeros(DETECTION_CUES + BOX_CODE + width))
        self.detection_own = NameWeights(vocabulary, BOX_CODE + width)
        self.label_shared = nn.Parameter(torch.zeros(LABEL_CUES))
        self.label_own = NameWeights(vocabulary, BOX_CODE + width)

    @property
    def trunk(self) -> Detector:
        """The whole pretrained network, whose tokens serve every task and vocabulary."""
        return self.tokens

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        """Take the trunk's outputs for one image, and its (n, 4) given pixel ``boxes``."""
        grid, size = inputs['embeddings'].float(), inputs['size'].repeat(2)
        with torch.autocast(grid.device.type, enabled=False):
            logits = class_logits(inputs, self.queries())
            outputs = {'map': average_to_grid(grid[None], MAP_SIZE)}
            if self.task != 'sgdet':
                objects, labels = self._label(inputs, logits, (inputs['boxes'] / size).float())
                return outputs | {'objects': objects, 'logits': F.pad(labels, (0, 1), value=-1e4)}
            found, rescored = self._detect(inputs, logits)
        scores, best = rescored.sigmoid().topk(min(self.max_detections, len(rescored)))
        return outputs | {
            'objects': grid.flatten(0, 1)[found.rows[best]],
            'detections': found.boxes[best] * size,
            'logits': detection_logits(found.labels[best], scores, len(self.classes)),
        }

    def loss(self, batch: Batch) -> dict[str, Any]:
        """Return both models' log losses, summed in each image and averaged over the images."""
        assert batch.labels is not None
        real = torch.ones_like(batch.labels, dtype=torch.bool)
        real = real if batch.crowd is None else ~batch.crowd
        parts = (one.split(batch.counts) for one in (batch.unit_boxes, batch.labels, real))
        with torch.autocast(real.device.type, enabled=False):
            losses = [self._losses(*image) for image in zip(batch.inputs, *parts, strict=True)]
        detection, label = torch.stack(losses).mean(0)
        return {'loss_detection': detection, 'loss_label': label}

    def _losses(
        self, tokens: dict[str, Tensor], boxes: Tensor, labels: Tensor, real: Tensor
    ) -> Tensor:
        logits = class_logits(tokens, self.queries())
        found, rescored = self._detect(tokens, logits)
        fits = (iou(boxes[:, None], found.boxes) >= IOU_THRESHOLD) & (
            labels[:, None] == found.labels
        )
        # As in average precision, only the best detection of a box is right.
        hits = (fits & (fits.cumsum(1) == 1) & real[:, None]).any(0)
        detection = F.binary_cross_entropy_with_logits(rescored, hits.float(), reduction='sum')
        label = F.cross_entropy(self._label(tokens, logits, boxes)[1], labels, reduction='none')
        return torch.stack([detection, (label * real).sum()])

    def _detect(self, tokens: dict[str, Tensor], logits: Tensor) -> tuple[Candidates, Tensor]:
        """Return an image's candidates, with unit boxes, and their corrected (n,) logits."""
        boxes, scores = tokens['found'].float(), logits.sigmoid()
        found = Candidates.of(boxes, scores, self.classes_per_box, self.nms_iou, self.candidates)
        embeddings = tokens['embeddings'].flatten(0, 1)[found.rows].float()
        own = torch.cat([_box_code(found.boxes), embeddings], dim=1)
        shared = torch.cat([_detection_cues(found, scores), own], dim=1) @ self.detection_shared
        by_class = (own * self.detection_own().index_select(0, found.labels)).sum(1)
        return found, logits[found.rows, found.labels] + shared + by_class

    def _label(
        self, tokens: dict[str, Tensor], logits: Tensor, boxes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the (n, text_dim) embeddings and the (n, C) logits of (n, 4) given unit boxes."""
        fits, rows = iou(boxes[:, None], tokens['found'].float()).topk(min(NEIGHBOURS, len(logits)))
        fits, scores = fits.clamp(min=1e-3).log()[..., None], F.logsigmoid(logits[rows])
        weights = (4 * fits + scores.amax(2, keepdim=True) / 2).softmax(1)
        embeddings = (weights * tokens['embeddings'].flatten(0, 1)[rows]).sum(1)
        cues = _label_cues(scores, fits)
        by_class = torch.cat([_box_code(boxes), embeddings], dim=1) @ self.label_own().T
        return embeddings, cues[..., 0] + cues @ self.label_shared + by_class


def _box_code(boxes: Tensor) -> Tensor:
    """Return (n, 9) for unit boxes: a constant, and the shape and the place."""
    sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=0.01).log() + 1.5
    code = torch.cat([sides, sides.square() / 2, 4 * boxes - 2], dim=1) / 4
    return F.pad(code, (1, 0), value=1)


def _detection_cues(found: Candidates, scores: Tensor) -> Tensor:
    """Return (n, 10): how each candidate stands among the others, given all (k, C) scores."""
    same, sizes = found.labels[:, None] == found.labels, area(found.boxes) + FLOOR
    of_class, of_box = found.rivalry(scores)
    largest = torch.column_stack([sizes * (same & (of_class > 0.5)), 1e-3 * sizes]).amax(1)
    cues = [
        found.scores.log() + 2,
        of_class.log(),
        of_box.log(),
        (found.scores / scores.max()).log(),
        2 * found.nesting(),
        same.tril(-1).sum(1).log1p(),
        2 * found.votes.clamp(min=1).log(),
        (sizes / largest).log().clamp(-4, 2) / 2,
        (found.within @ found.scores).log1p(),
        (found.within.T @ found.scores).log1p(),
    ]
    return torch.stack(cues, dim=1)


def _label_cues(scores: Tensor, fits: Tensor) -> Tensor:
    """Return (n, C, 3) from the (n, k, C) log scores and the (n, k, 1) log IoUs of n boxes' tokens.

    They are a class's score among the tokens that fit closely, among those that fit loosely, and
    against the given box that it suits best.
    """
    close, loose = ((scores + power * fits).logsumexp(1) for power in (7, 2))
    best = close.amax(0) if len(close) else 0
    return torch.stack([close, loose, close - best], dim=2)
