"""The scores of the Open Images relationship challenge, as computed by SHTUPLUS/PySGG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .matching import IOU_THRESHOLD, first_hits

PREDICATES_PER_PAIR = 2
MIN_SCORE = 1e-5
KEYS = ('oi-R@50', 'wmAP_rel', 'wmAP_phr', 'score_wtd')


class Detections(NamedTuple):
    """One image's k kept triplets, sorted by score and matched to the ground truth."""

    scores: np.ndarray  # (k,)
    predicates: np.ndarray  # (k,)
    hits: np.ndarray  # (2, k) as a relation, and as a phrase
    recalled: int  # true triplets matched by the best 50


def detect(scores: np.ndarray, predicates: np.ndarray, overlaps: np.ndarray) -> Detections:
    """Match greedily; ``overlaps`` is the (2, k, r) result of ``matching.overlaps``."""
    hits = np.zeros(overlaps.shape[:2], dtype=bool)
    for hit, overlap in zip(hits, overlaps, strict=True):
        close = np.flatnonzero(overlap.max(1) > IOU_THRESHOLD)
        # Each true triplet is taken by the first prediction that is closest to it.
        hit[close[np.unique(overlap[close].argmax(1), return_index=True)[1]]] = True
    recalled = int((first_hits(overlaps[0]) < 50).sum())
    return Detections(scores, predicates.astype(np.int32), hits, recalled)


def summarize(images: Sequence[Detections], true_predicates: np.ndarray) -> dict[str, float | None]:
    """Return R@50, the weighted mAP of relations and of phrases, and score_wtd, in percent.

    ``score_wtd`` is 0.2 x R@50 + 0.4 x wmAP_rel + 0.4 x wmAP_phr. ``true_predicates`` holds the
    predicate of every ground-truth triplet of the ``images``.
    """
    if not images:
        return dict.fromkeys(KEYS)
    order = np.argsort(-np.concatenate([image.scores for image in images]), kind='stable')
    predicates = np.concatenate([image.predicates for image in images])[order]
    hits = np.concatenate([image.hits for image in images], axis=1)[:, order]
    # Each hit adds its precision / N_p to an AP whose weight is N_p / N.
    areas = np.zeros(2)
    for predicate in np.unique(true_predicates):
        own = hits[:, predicates == predicate]
        precision = own.cumsum(1) / np.arange(1, own.shape[1] + 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        areas += (envelope * own).sum(1)
    relation, phrase = (100 * areas / len(true_predicates)).tolist()
    recall = 100 * sum(image.recalled for image in images) / len(true_predicates)
    weighted = 0.2 * recall + 0.4 * relation + 0.4 * phrase
    return dict(zip(KEYS, (recall, relation, phrase, weighted), strict=True))
