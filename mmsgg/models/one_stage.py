"""The base of models that find objects and relations in one network, trained end to end."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou_loss

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import background_label, with_background
from .builder import Cfg
from .scene_graph_model import SceneGraphModel
from .task_modules.matching import GIOU_WEIGHT, L1_WEIGHT, assign, box_cost


@MODELS.register_module()
class OneStageModel(SceneGraphModel):
    """A query detector and a relation head that share one forward pass and one loss.

    The objects are the detector's queries: its outputs ``detections`` and ``logits`` must have
    gradients, and any further output reaches the head through ``batch.features``. Queries are
    matched one to one with the annotated boxes, as in DETR. Debiasers and pseudo-labellers apply
    as they do to a two-stage model. A subclass may replace :meth:`query_losses`.

    Args:
        background_weight: Of the unmatched queries in the classification loss.
    """

    def __init__(self, detector: Cfg, background_weight: float = 0.1, **options: Any) -> None:
        super().__init__(detector={'frozen': False, **detector}, **options)
        if self.task != 'sgdet':
            raise InputError(f'A one-stage model finds its own boxes: its task is not {self.task}.')
        self.background_weight = background_weight

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the detector's set losses and the relation losses, from one forward pass."""
        outputs = self.detector.extract_feat(batch.inputs) if batch.inputs else None
        if outputs is None:  # a frozen detector's, from the cache
            return self.relation_losses(batch)
        boxes = torch.cat([one['detections'] for one in outputs])
        batch = batch.with_outputs(outputs)
        return self.query_losses(batch, boxes) | self.relation_losses(batch)

    def match(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return (k,) annotated boxes of ``batch.truth``, and the (k,) query that each gets."""
        truth = batch.truth
        assert truth is not None and truth.labels is not None
        given, found = (box_convert(one.unit_boxes, 'xyxy', 'cxcywh') for one in (truth, batch))
        probs = batch.features['logits'].detach().float().softmax(1)
        cost = box_cost(given, found) - probs[:, truth.labels].T
        # Matches within an image always cost less, so one assignment serves the whole batch.
        apart = truth.images[:, None] != batch.images
        if truth.crowd is not None:
            apart = apart | truth.crowd[:, None]
        boxes, queries = assign(cost.masked_fill(apart, 1e4))
        return boxes[kept := ~apart[boxes, queries]], queries[kept]

    def query_losses(self, batch: Batch, boxes: Tensor) -> dict[str, Tensor]:
        """Return DETR's set losses, given the queries' (n, 4) pixel boxes with their gradients."""
        truth, (annotated, queries) = batch.truth, self.match(batch)
        assert truth is not None
        logits = batch.features['logits'].float()
        weights = logits.new_ones(with_background(self.num_classes))
        weights[background_label(self.num_classes)] = self.background_weight
        found = (boxes.float() / batch.image_sizes[batch.images].repeat(1, 2))[queries]
        given, count = truth.unit_boxes[annotated], max(len(queries), 1)
        offsets = box_convert(found, 'xyxy', 'cxcywh') - box_convert(given, 'xyxy', 'cxcywh')
        return {
            'loss_cls': F.cross_entropy(logits, self._labels(batch, annotated, queries), weights),
            'loss_bbox': L1_WEIGHT * offsets.abs().sum() / count,
            'loss_iou': GIOU_WEIGHT * generalized_box_iou_loss(found, given, 'sum') / count,
        }

    def label_objects(self, batch: Batch) -> Batch:
        """Give each query the class and the relations of the box that it is matched with."""
        truth, (annotated, queries) = batch.truth, self.match(batch)
        assert truth is not None and truth.relations is not None
        owners = torch.full_like(truth.images, -1).index_copy_(0, annotated, queries)
        relations = torch.column_stack([owners[truth.relations[:, :2]], truth.relations[:, 2]])
        labels = self._labels(batch, annotated, queries)
        return replace(batch, labels=labels, relations=relations[(relations[:, :2] >= 0).all(1)])

    def _labels(self, batch: Batch, annotated: Tensor, queries: Tensor) -> Tensor:
        assert batch.truth is not None and batch.truth.labels is not None
        labels = torch.full_like(batch.images, background_label(self.num_classes))
        return labels.index_copy_(0, queries, batch.truth.labels[annotated])
