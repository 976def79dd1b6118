"""Labels for detections: from their own probabilities, or in training from the annotations."""

from dataclasses import replace

import torch
from torch import Tensor
from torchvision.ops import box_iou

from mmsgg.structures.batch import Batch

from .background import IGNORED, background_label, foreground_probs
from .features.geometry import iou
from .segments import rank_in_group
from .spec import HeadSpec

MIN_IOU = 0.5
PAIRS_PER_RELATION = 4


def class_boxes(batch: Batch, labels: Tensor) -> Tensor:
    """Return (n, 4) each object's box as regressed for its label, if boxes are class-specific."""
    if 'class_boxes' not in batch.features:
        return batch.boxes
    boxes = batch.features['class_boxes'][torch.arange(len(labels)), labels]
    # An inclusive box of less than a pixel ends before it starts.
    return torch.cat([boxes[:, :2], boxes[:, 2:].maximum(boxes[:, :2])], dim=1)


@torch.no_grad()
def label_nms(batch: Batch, probs: Tensor) -> Tensor:
    """Return (n,) labels from (n, C) probabilities, such that overlapping boxes differ in class.

    The most probable entry of an image fixes its object's label, and bars that class to every box
    with an IoU of 0.5 or more; then the next. No box is removed.
    """
    boxes = batch.features.get('class_boxes', batch.boxes[:, None])
    scale = batch.image_sizes[batch.images].repeat(1, 2)
    margins = batch.inclusive_boxes - batch.unit_boxes
    boxes = batch.pad(boxes / scale[:, None] + margins[:, None])
    left, classes = batch.pad(probs, -1), probs.size(1)
    boxes, images = boxes.expand(-1, -1, classes, -1), torch.arange(len(left), device=left.device)
    labels = torch.zeros_like(left[..., 0], dtype=torch.long)
    for _ in range(left.size(1)):
        score, cell = left.flatten(1).max(1)
        slot, label = cell // classes, cell % classes
        labels[images, slot] = label.where(score >= 0, labels[images, slot])
        close = iou(boxes[images, :, label], boxes[images, slot, label][:, None]) >= MIN_IOU
        column = left[images, :, label]
        left[images, :, label] = torch.where(close, column.clamp(max=0), column)
        left[images, slot] = -1
    return labels[batch.images, batch.slots]


def decide_labels(batch: Batch, logits: Tensor, spec: HeadSpec) -> Tensor:
    """Return (n,) the best foreground class of (n, C + 1) logits.

    At prediction in SGDet, the labels come from :func:`label_nms` instead.
    """
    probs = foreground_probs(logits.detach())
    return (
        probs.argmax(1) if spec.boxes_given or batch.labels is not None else label_nms(batch, probs)
    )


def label_detections(batch: Batch, num_classes: int) -> Batch:
    """Give detections the labels and relations of the annotated boxes that they match.

    A detection has the class of its closest box at an IoU of 0.5 or more, else background. An
    annotated relation goes to at most four pairs, drawn in proportion to the product of their
    IoUs. The other pairs that match it are ``IGNORED``: they are not background.
    """
    truth = batch.truth
    assert truth is not None and truth.labels is not None and truth.relations is not None
    if not len(truth.boxes):
        labels = torch.full_like(batch.images, background_label(num_classes))
        return replace(batch, labels=labels, relations=truth.relations)
    ious = box_iou(batch.boxes, truth.boxes).nan_to_num() * (batch.images[:, None] == truth.images)
    best, closest = ious.max(1)
    labels = truth.labels[closest].where(best >= MIN_IOU, background_label(num_classes))
    fits = ious * ((ious > MIN_IOU) & (labels[:, None] == truth.labels))
    # (g, N): how well each annotated box is fitted by each detection of its image.
    fits = batch.pad(fits)[truth.images, :, torch.arange(len(truth.boxes))]

    subjects, objects, predicates = truth.relations.unbind(1)
    weights = fits[subjects, :, None] * fits[objects, None] * (subjects != objects)[:, None, None]
    weights.diagonal(dim1=1, dim2=2).zero_()
    source, *ends = weights.nonzero().unbind(1)
    # Sorting by these keys is a weighted draw without replacement.
    keys = torch.rand(len(source), device=source.device).log() / weights[source, *ends]
    drawn = rank_in_group(source, keys) < PAIRS_PER_RELATION
    pairs = torch.stack(ends, dim=1) + batch.starts[truth.images[subjects[source]], None]
    relations = torch.column_stack([pairs, predicates[source].where(drawn, IGNORED)])
    return replace(batch, labels=labels, relations=relations)
