"""Averages of hits. Results are in percent, and None where there is nothing to average."""

from collections.abc import Sequence

import numpy as np

GROUPS = ('head', 'body', 'tail')
# Of Visual Genome's 50 predicates, these shares are the 4 and 12 of the published groups.
HEAD_SHARE, BODY_SHARE = 0.08, 0.24


def image_mean(hits: np.ndarray, images: np.ndarray) -> float | None:
    """Return the recall averaged over images. Both arrays have a row per ground-truth triplet."""
    totals = np.bincount(images)
    if not len(totals):
        return None
    present = totals > 0
    return float(100 * (np.bincount(images, hits)[present] / totals[present]).mean())


def predicate_recalls(
    hits: np.ndarray, images: np.ndarray, predicates: np.ndarray, num_predicates: int
) -> np.ndarray:
    """Return (P,) each predicate's recall, averaged over the images that have it; NaN if none."""
    cells, cell_of, totals = np.unique(
        images * num_predicates + predicates, return_inverse=True, return_counts=True
    )
    owners = cells % num_predicates
    sums = np.bincount(owners, np.bincount(cell_of, hits) / totals, num_predicates)
    with np.errstate(invalid='ignore'):
        return 100 * sums / np.bincount(owners, minlength=num_predicates)


def mean_recall(recalls: np.ndarray) -> float | None:
    """Average (P,) per-predicate recalls. An absent predicate (NaN) counts as 0."""
    return None if np.isnan(recalls).all() else float(np.nan_to_num(recalls).mean())


def harmonic_mean(a: float | None, b: float | None) -> float | None:
    """Return 2ab / (a + b), as F@K needs: 0 if both are 0, and None if either is None."""
    if a is None or b is None:
        return None
    return 2 * a * b / (a + b) if a + b else 0.0


def frequency_groups(counts: np.ndarray, sizes: Sequence[int] | None) -> dict[str, np.ndarray]:
    """Split the predicates into head, body and tail by their (P,) training counts.

    ``sizes`` gives the numbers of head and body predicates; by default 8% and 24% of all.
    """
    head, body = sizes or (max(1, round(len(counts) * s)) for s in (HEAD_SHARE, BODY_SHARE))
    groups = np.split(np.argsort(-counts, kind='stable'), [head, head + body])
    return dict(zip(GROUPS, groups, strict=True))
