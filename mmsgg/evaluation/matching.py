"""Ranking one image's predicted triplets and matching them to the ground truth."""

from dataclasses import replace

import numpy as np

from mmsgg.structures import SceneGraph

IOU_THRESHOLD = 0.5
# Two detections of one class are one thing from this IoU on. A box within another need not be.
SAME_IOU = 0.5
# A relation between them is evidence of two things, such as a child on a lap, so it takes more.
SAME_RELATED_IOU = 0.75


def shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return (k,) the area common to two (k, 4) arrays. Pixels count inclusively: sides get +1."""
    return (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]) + 1).clip(0).prod(-1)


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return (k,) the IoU of two (k, 4) arrays, row by row, with pixels counted inclusively."""
    areas = (a[:, 2:] - a[:, :2] + 1).prod(-1) + (b[:, 2:] - b[:, :2] + 1).prod(-1)
    return (shared := shared_area(a, b)) / (areas - shared)


def pairwise_iou(boxes: np.ndarray) -> np.ndarray:
    """Return the (n, n) IoUs among (n, 4) boxes."""
    count = len(boxes)
    return box_iou(boxes.repeat(count, 0), np.tile(boxes, (count, 1))).reshape(count, count)


def rank_triplets(graph: SceneGraph) -> tuple[np.ndarray, np.ndarray]:
    """Order the rows of ``graph.relations`` from the best score down.

    Ties go by subject, object and predicate, so the order of the rows never matters. A repeated
    triplet counts once, with its best score.

    Returns:
        (k,) row indices, and (k,) how many better predicates the pair of each has.
    """
    subjects, objects, predicates = graph.relations.T
    pairs = subjects * len(graph.boxes) + objects
    codes = pairs * (predicates.max(initial=0) + 1) + predicates
    order = np.lexsort((codes, -graph.relation_scores))
    order = order[np.sort(np.unique(codes[order], return_index=True)[1])]
    by_pair = np.argsort(pairs[order], kind='stable')
    grouped = pairs[order[by_pair]]
    places = np.empty_like(order)
    places[by_pair] = np.arange(len(order)) - np.searchsorted(grouped, grouped)
    return order, places


def best_triplets(
    graph: SceneGraph, top_k: int, threshold: float, distinct: bool = False
) -> SceneGraph:
    """Keep the ``top_k`` best triplets that score at least ``threshold``, one per pair.

    Args:
        distinct: Suppress the triplets caused by duplicate detections: one that repeats a better
            triplet on overlapping boxes of the same classes, or that relates two boxes of one
            object.
    """
    order, places = rank_triplets(graph)
    rows = order[(places == 0) & (graph.relation_scores[order] >= threshold)]
    if distinct:
        ious = pairwise_iou(graph.boxes) * (graph.labels[:, None] == graph.labels)
        same = ious >= SAME_IOU
        s, o, p = graph.relations[rows].T
        repeats = same[np.ix_(s, s)] & same[np.ix_(o, o)] & (p[:, None] == p)
        rows = rows[~np.tril(repeats, -1).any(1) & (ious[s, o] < SAME_RELATED_IOU)]
    rows = rows[:top_k]
    return replace(
        graph, relations=graph.relations[rows], relation_scores=graph.relation_scores[rows]
    )


def overlaps(truth: SceneGraph, prediction: SceneGraph, rows: np.ndarray) -> np.ndarray:
    """Return the IoUs of k predicted triplets, given as ``rows``, with the r ground-truth ones.

    Returns:
        (2, k, r): the smaller of the subjects' and the objects' IoU, and the IoU of the boxes that
        enclose both. Either is -1 where the three labels do not agree.
    """
    agree = (prediction.triplets()[rows, None] == truth.triplets()).all(-1)
    i, j = np.nonzero(agree)
    ours = _ends_and_union(prediction.boxes[prediction.relations[rows[i], :2]])
    theirs = _ends_and_union(truth.boxes[truth.relations[j, :2]])
    iou = box_iou(ours, theirs).reshape(3, -1)
    result = np.full((2, *agree.shape), -1.0)
    result[:, i, j] = iou[:2].min(0), iou[2]
    return result


def first_hits(overlap: np.ndarray) -> np.ndarray:
    """From (k, r) overlaps in rank order, return (r,) the first rank that matches, or infinity."""
    ranks = np.arange(len(overlap), dtype=np.float32)[:, None]
    return np.where(overlap >= IOU_THRESHOLD, ranks, np.inf).min(0, initial=np.inf)


def _ends_and_union(ends: np.ndarray) -> np.ndarray:
    """From (k, 2, 4) boxes, return (3k, 4): all subjects, all objects, all enclosing boxes."""
    union = np.hstack([ends[:, :, :2].min(1), ends[:, :, 2:].max(1)])
    return np.concatenate([ends[:, 0], ends[:, 1], union], dtype=np.float64)
