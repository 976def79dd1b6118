"""Bi-level resampling: section 3.3 of Li et al., "Bipartite Graph Network with Adaptive Message
Passing for Unbiased Scene Graph Generation" (CVPR 2021)."""

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from .base import DataDebiaser


@MODELS.register_module()
class BiLevelResampling(DataDebiaser):
    """Repeats images that have rare predicates, and thins out the common ones in them.

    A predicate on the share f of related pairs has the factor r = max(1, sqrt(threshold / f)),
    rounded at random once per run. An image is repeated by the highest factor R among its
    relations, and each of those is dropped with the probability drop_rate * (1 - r / R).

    Args:
        threshold: By default ST-SGG's: 0.13 in PredCls, else 0.1.
        drop_rate: By default ST-SGG's: 1.6 in PredCls, else 0.9.
    """

    factors: Tensor

    def __init__(
        self, task: str, threshold: float | None = None, drop_rate: float | None = None
    ) -> None:
        super().__init__(task)
        defaults = (0.13, 1.6) if task == 'predcls' else (0.1, 0.9)
        self.threshold = defaults[0] if threshold is None else threshold
        self.drop_rate = defaults[1] if drop_rate is None else drop_rate
        self.register_buffer('factors', torch.empty(0), persistent=False)

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Compute each predicate's repeat factor, and round it at random with ``seed``."""
        # A pair with k predicates trains on each with the probability 1 / k.
        _, pair, sizes = np.unique(
            graphs.all_relations() @ [len(graphs.boxes), 1, 0],
            return_inverse=True,
            return_counts=True,
        )
        predicates = len(graphs.vocabulary.predicates)
        shares = np.bincount(graphs.relations[:, 2], 1 / sizes[pair], predicates) / len(sizes)
        factors = np.sqrt(self.threshold / np.where(shares > 0, shares, 1)).clip(min=1)
        rounded = np.floor(factors + np.random.default_rng(seed).random(predicates))
        self.factors = self.factors.new_tensor(rounded)

    def repeats(self, graphs: GraphSet) -> np.ndarray:
        """Return (N,) the highest repeat factor among each image's predicates."""
        repeats = super().repeats(graphs)
        factors = self.factors.long().cpu().numpy()[graphs.relations[:, 2]]
        np.maximum.at(repeats, graphs.relation_images(), factors)
        return repeats

    def drop(self, batch: Batch) -> Tensor:
        """Draw the (r,) mask of dropped relations; an image's rarest predicate is always kept."""
        assert batch.relations is not None
        own, images = self.factors[batch.relations[:, 2]], batch.images[batch.relations[:, 0]]
        highest = own.new_ones(len(batch.counts)).scatter_reduce_(0, images, own, 'amax')
        return torch.rand_like(own) < self.drop_rate * (1 - own / highest[images])
