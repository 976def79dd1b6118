"""Averages of hits. Results are in percent, and None where there is nothing to average."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

GROUPS = ('head', 'body', 'tail')
# Of Visual Genome's 50 predicates, these shares are the 4 and 12 of the published groups.
HEAD_SHARE, BODY_SHARE = 0.08, 0.24


class Recall(NamedTuple):
    """Any recall as c terms. Those of a class are averaged, and then the classes.

    R@K has one class, and a term for each image. In mR@K the classes are the predicates.

    Attributes:
        shares: (c,) each term's share of recalled triplets, from 0 to 1.
        images: (c,) its image.
        classes: (c,) its class.
        width: The number of classes. One without a term counts 0.
    """

    shares: np.ndarray
    images: np.ndarray
    classes: np.ndarray
    width: int

    @classmethod
    def of(
        cls, hits: np.ndarray, images: np.ndarray, classes: np.ndarray | int = 0, width: int = 1
    ) -> Recall:
        """Make one term for each image and class. The arrays have a row per true triplet."""
        cells, cell_of, totals = np.unique(
            images * width + classes, return_inverse=True, return_counts=True
        )
        return cls(np.bincount(cell_of, hits) / totals, cells // width, cells % width, width)

    @classmethod
    def pooled(cls, hits: np.ndarray, images: np.ndarray) -> Recall:
        """Make one term for each true triplet, so that all weigh the same."""
        return cls(hits.astype(float), images, np.zeros_like(images), 1)

    def only(self, classes: Sequence[int] | np.ndarray) -> Recall:
        """Return the mean over these classes alone."""
        own = np.isin(self.classes, classes)
        return Recall(self.shares[own], self.images[own], self.classes[own], len(classes))

    def value(self) -> float | None:
        """Return it in percent."""
        if not len(self.shares):
            return None
        means = np.bincount(self.classes, self.shares) / np.bincount(self.classes).clip(1)
        return float(100 * means.sum() / self.width)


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
