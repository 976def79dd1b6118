"""What became of every true triplet of a split, and the recalls that follow from it."""

from dataclasses import dataclass

import numpy as np

from . import vrd
from .recall import Recall

TOP_K = (20, 50, 100)


@dataclass(frozen=True)
class Outcomes:
    """The r true triplets of the images that have any. Scores and their intervals both read this.

    Each key of the three dicts is the start of a score's name, such as ``ng-`` in ``ng-R@50``.

    Attributes:
        names: Of the P predicates.
        images: (r,) the image of each triplet, counted from 0 and in rising order.
        predicates: (r,) labels.
        ranks: For each protocol, (r,) the rank from 0 of the prediction that recalls the triplet.
            It is infinite for a miss, and NaN where the predictions cannot tell.
        subsets: (r,) masks of the triplets that get an R@K of their own.
        groups: The labels of the predicates that get an mR@K of their own.
    """

    names: tuple[str, ...]
    images: np.ndarray
    predicates: np.ndarray
    ranks: dict[str, np.ndarray]
    subsets: dict[str, np.ndarray]
    groups: dict[str, np.ndarray]

    def recalls(self, by_predicate: bool = False) -> dict[str, Recall]:
        """Return every recall by its key; with ``by_predicate``, those such as ``R@50/on`` too."""
        recalls = {}
        for k in TOP_K:
            for prefix in ('', 'ng-'):
                hits = self.ranks[prefix] < k
                recalls[f'{prefix}R@{k}'] = Recall.of(hits, self.images)
                recalls[f'{prefix}mR@{k}'] = Recall.of(
                    hits, self.images, self.predicates, len(self.names)
                )
            for prefix, own in self.subsets.items():
                recalls[f'{prefix}R@{k}'] = Recall.of(self.ranks[''][own] < k, self.images[own])
            mean = recalls[f'mR@{k}']
            recalls |= {f'{prefix}mR@{k}': mean.only(own) for prefix, own in self.groups.items()}
            if by_predicate:
                recalls |= {f'R@{k}/{name}': mean.only([p]) for p, name in enumerate(self.names)}
        for prefix in filter(self.ranks.__contains__, vrd.PROTOCOLS):
            ranks = self.ranks[prefix]
            known = slice(0 if np.isnan(ranks).any() else None)
            for k in vrd.TOP_K:
                recalls[f'{prefix}R@{k}'] = Recall.pooled(ranks[known] < k, self.images[known])
        return recalls
