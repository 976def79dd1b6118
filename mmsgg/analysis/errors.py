"""Putting each of an image's misses down to one cause."""

from dataclasses import dataclass

import numpy as np

from mmsgg.evaluation.matching import IOU_THRESHOLD, box_iou, rank_triplets
from mmsgg.evaluation.outcomes import TOP_K
from mmsgg.structures import SceneGraph

# In the order in which they are tried.
CAUSES = {
    'box': 'no predicted box lies on the subject, or none on the object',
    'label': 'boxes lie on both, but on one of them none has the right class',
    'predicate': 'both objects are right, but their best predicate is another',
    'rank': 'both objects are right, but their triplet is not among the K best',
}
# Finer near 0, because a triplet's score is a product of three probabilities.
THRESHOLDS = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02, *np.arange(1, 20) / 20])


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """One image's r true triplets, against a prediction under the graph constraint.

    Attributes:
        causes: (r,) the position in ``CAUSES`` that applies at any K at which it is missed.
        predicted: (r,) the best predicate of its pair, or -1 if the prediction lacks that pair.
        counts: (3, T) at each of the ``THRESHOLDS``: how many of the 100 best triplets reach it,
            how many of those are right, and how many true triplets they recall.
    """

    causes: np.ndarray
    predicted: np.ndarray
    counts: np.ndarray


def diagnose(truth: SceneGraph, prediction: SceneGraph) -> Diagnosis:
    """Compare one image's prediction with its annotations, matching boxes as recall does."""
    shape = len(prediction.boxes), len(truth.boxes)
    ours, theirs = np.indices(shape).reshape(2, -1)
    ious = box_iou(prediction.boxes[ours].astype(float), truth.boxes[theirs].astype(float))
    located = ious.reshape(shape) >= IOU_THRESHOLD
    labelled = located & (prediction.labels[:, None] == truth.labels)

    ends, predicates = truth.relations[:, :2], truth.relations[:, 2]
    rows, scores = _best_of_pairs(prediction)
    on_pair = labelled[rows[:, :1], ends[:, 0]] & labelled[rows[:, 1:2], ends[:, 1]]
    right, predicted = on_pair & (rows[:, 2:] == predicates), _first(on_pair, rows[:, 2])
    if prediction.given_pairs is not None:
        given = _best_of_pairs(prediction.given_pairs)[0]
        predicted = _first((given[:, None, :2] == ends).all(-1), given[:, 2])
    faults = [~found.any(0)[ends].all(1) for found in (located, labelled)]
    faults.append((predicted >= 0) & (predicted != predicates) & ~right.any(0))
    causes = np.select(faults, list(range(len(faults))), len(faults)).astype(np.int8)

    right, kept = right[: max(TOP_K)], scores[: max(TOP_K)] >= THRESHOLDS[:, None]
    counts = [own.sum(1) for own in (kept, kept & right.any(1), kept @ right)]
    return Diagnosis(causes, predicted, np.array(counts, np.int32))


def _best_of_pairs(graph: SceneGraph) -> tuple[np.ndarray, np.ndarray]:
    order, places = rank_triplets(graph)
    return graph.relations[rows := order[places == 0]], graph.relation_scores[rows]


def _first(matches: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each column of (k, r) ``matches``, return the first matching row's value, or -1."""
    always = np.ones((1, matches.shape[1]), bool)
    return np.concatenate([values, [-1]])[np.vstack([matches, always]).argmax(0)]
