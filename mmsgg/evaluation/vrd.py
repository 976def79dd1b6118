"""Stanford VRD's protocol: Lu et al., Visual Relationship Detection with Language Priors (2016).

A prediction recalls at most one true triplet, and recall is pooled over the split.
"""

import numpy as np

from mmsgg.structures import SceneGraph

from .matching import IOU_THRESHOLD, rank_triplets

PREFIX = 'vrd-'
TOP_K = (50, 100)
# Each task with one predicate per pair, and with any number.
PROTOCOLS = tuple(
    f'{PREFIX}{task}-{kind}' for task in ('pred', 'phrase', 'rel') for kind in ('', 'ng-')
)


def match(truth: SceneGraph, prediction: SceneGraph, overlaps: list[np.ndarray]) -> np.ndarray:
    """Return (6, r) the rank that recalls each true triplet, under each of the ``PROTOCOLS``.

    The first two rows are NaN if the model was not asked about the annotated pairs.

    Args:
        overlaps: The (2, k, r) results of ``matching.overlaps`` for the ranking with the graph
            constraint, and for that without.
    """
    found = [_greedy_ranks(overlap[kind]) for kind in (1, 0) for overlap in overlaps]
    if (given := prediction.given_pairs) is None:
        unknown = np.nan if len(prediction.relations) else np.inf
        return np.vstack([np.full((2, len(truth.relations)), unknown, np.float32), *found])
    order, places = rank_triplets(given)
    same = given.relations[order, None] == truth.relations
    related, right = same[..., :2].all(-1).any(1), same.all(-1)
    rankings = right[related & (places == 0)], right[related]
    return np.vstack([*(_greedy_ranks(rows[: max(TOP_K)]) for rows in rankings), *found])


def _greedy_ranks(overlap: np.ndarray) -> np.ndarray:
    """Go down (k, r) overlaps; each row takes the closest true triplet that is still free."""
    ranks = np.full(overlap.shape[1], np.inf, np.float32)
    for rank in np.flatnonzero((overlap >= IOU_THRESHOLD).any(1)):
        free = np.where(np.isinf(ranks), overlap[rank], -1)
        if free[closest := free.argmax()] >= IOU_THRESHOLD:
            ranks[closest] = rank
    return ranks
