"""The mean average precision of the objects at an IoU of 0.5, by COCO's rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmsgg.structures import SceneGraph

from .matching import IOU_THRESHOLD, box_iou, shared_area

KEY = 'mAP'
RECALLS = np.linspace(0, 1, 101)


class Matches(NamedTuple):
    """One image's k detections, sorted by score and matched to its n ground-truth boxes."""

    scores: np.ndarray  # (k,)
    labels: np.ndarray  # (k,)
    hits: np.ndarray  # (k,)
    true_labels: np.ndarray  # (n,)


def match(truth: SceneGraph, prediction: SceneGraph) -> Matches:
    """Match detections greedily, by score, to the unmatched ground truth of highest IoU.

    A match needs the same class and an IoU of at least 0.5. Crowd regions are ignored, and so is an
    unmatched detection that lies mostly within a crowd region of its class.
    """
    crowd = np.zeros(len(truth.labels), bool) if truth.crowd is None else truth.crowd
    order = np.argsort(-prediction.scores, kind='stable')
    labels = prediction.labels[order]
    ours, theirs = np.nonzero(labels[:, None] == truth.labels)
    ious = box_iou(prediction.boxes[order[ours]].astype(float), truth.boxes[theirs].astype(float))
    hits, taken = np.zeros(len(order), bool), crowd.copy()
    links = np.lexsort((-theirs, -ious, ours))
    for link in links[ious[links] >= IOU_THRESHOLD]:
        if not hits[ours[link]] and not taken[theirs[link]]:
            hits[ours[link]] = taken[theirs[link]] = True
    found, regions = prediction.boxes[order[ours]], truth.boxes[theirs]
    within = crowd[theirs] & (
        shared_area(found, regions) >= IOU_THRESHOLD * shared_area(found, found)
    )
    kept = hits | ~np.isin(np.arange(len(order)), ours[within])
    scores, labels = prediction.scores[order[kept]], labels[kept].astype(np.int32)
    return Matches(scores, labels, hits[kept], truth.labels[~crowd])


def summarize(images: Sequence[Matches]) -> dict[str, float | None]:
    """Return the mAP in percent: 101-point AP, averaged over the classes with ground truth."""
    scores, labels, hits, true_labels = map(np.concatenate, zip(*images, strict=True))
    order = np.lexsort((-scores, labels))
    labels, hits, precisions = labels[order], hits[order], []
    for label, count in zip(*np.unique(true_labels, return_counts=True), strict=True):
        found = hits[slice(*np.searchsorted(labels, [label, label + 1]))].cumsum()
        precision = np.append(found / np.arange(1, len(found) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        precisions.append(envelope[np.searchsorted(found / count, RECALLS)].mean())
    return {KEY: float(100 * np.mean(precisions)) if precisions else None}
