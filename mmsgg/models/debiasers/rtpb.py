"""Chen et al., "Resistance Training using Prior Bias" (AAAI 2022)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet, Statistics
from mmsgg.utils import InputError

from ..layers.frequency_bias import triplet_counts
from .base import LossDebiaser, TrainingPairs

KINDS = ('CB', 'VB', 'PB', 'EB')
BACKGROUND = math.log(0.02)


@MODELS.register_module()
class RTPB(LossDebiaser):
    """Adds log(prior + 0.001) to the logits in training only, so the head need not learn the prior.

    Args:
        kind: What the prior of a predicate follows. 'CB': its count. 'VB': the number of class
            pairs that have it. 'PB': its count between the pair's classes. 'EB': the geometric
            mean of its counts with the subject's class and with the object's.
        power: The exponent on the counts, for CB and VB.
    """

    table: Tensor

    def __init__(self, task: str, kind: str = 'CB', power: float = 1.0) -> None:
        super().__init__(task)
        if kind not in KINDS:
            raise InputError(f"RTPB's kind is {kind!r}, not one of {', '.join(KINDS)}.")
        self.kind, self.power = kind, power
        self.register_buffer('table', torch.empty(0), persistent=False)

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Build the resistance bias: (P + 1,) for CB and VB, (C, C, P + 1) for PB and EB."""
        statistics = Statistics.of(graphs)
        if self.kind in ('CB', 'VB'):
            _, _, predicates, counts = torch.tensor(statistics.triplets).unbind(1)
            each = counts.float() if self.kind == 'CB' else None
            weights = predicates.bincount(each, len(statistics.predicate_counts)) ** self.power
        else:
            weights = triplet_counts(statistics)
        if self.kind == 'EB':
            weights = (weights.sum(1, keepdim=True) * weights.sum(0, keepdim=True)).sqrt()
        bias = (weights / weights.sum(-1, keepdim=True) + 1e-3).log()
        # As in the reference: the highest bias, and so the hardest push, for what was never seen.
        bias = bias if bias.dim() == 1 else bias.where(weights > 0, 0)
        self.table = F.pad(bias, (0, 1), value=BACKGROUND).to(self.table)

    def adjust_logits(self, pairs: TrainingPairs, logits: Tensor) -> Tensor:
        """Add the resistance bias, which for PB and EB depends on the pair's object classes."""
        return logits + (self.table if self.table.dim() == 1 else self.table[*pairs.classes.T])
