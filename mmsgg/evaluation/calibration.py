"""Whether scores are probabilities, and how to make them so."""

from typing import Any

import numpy as np

from mmsgg.structures import SceneGraph, Vocabulary
from mmsgg.structures.vocabulary import find_names

from .matching import IOU_THRESHOLD, overlaps


def triplet_hits(
    record: dict[str, Any], truth: SceneGraph, vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (k,) scores of an inferencer's record, and which triplets are annotated."""
    rows = np.array(record['relations'], float).reshape(-1, 4)
    predicates = find_names([triplet[1] for triplet in record['triplets']], vocabulary.predicates)
    found = SceneGraph(
        np.array(record['bboxes']).reshape(-1, 4),
        find_names(record['label_names'], vocabulary.classes),
        np.column_stack([rows[:, :2].astype(int), predicates]),
        np.array(record['scores']),
        rows[:, 3],
    )
    return rows[:, 3], (overlaps(truth, found, np.arange(len(rows)))[0] >= IOU_THRESHOLD).any(1)


def fit_calibration(scores: np.ndarray, hits: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Platt scaling of (k,) log scores. Return its slope, its offset and the (k,) probabilities."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = np.column_stack([np.log(scores), np.ones(len(scores))])
    signs = np.where(hits, -1, 1)
    line = minimize(lambda w: np.logaddexp(0, signs * (inputs @ w)).mean(), [1.0, 0.0]).x
    return line[0], line[1], expit(inputs @ line)


def best_threshold(probs: np.ndarray, hits: np.ndarray, annotated: int) -> float:
    """Return the one of (k,) ``probs`` that gives the highest F1, with so many true relations."""
    order = np.argsort(-probs)
    f1 = hits[order].cumsum() / (np.arange(1, len(order) + 1) + annotated)
    return probs[order[f1.argmax()]].item()
