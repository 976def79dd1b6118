"""Menon et al., "Long-tail Learning via Logit Adjustment" (ICLR 2021), after training."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS

from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from .base import PredictionDebiaser, ScoredPairs


@MODELS.register_module()
class LogitAdjustment(PredictionDebiaser):
    """Subtracts tau x log(share of the training relations) from each predicate, at prediction.

    Background keeps its logit, and so does a predicate that training lacks.
    """

    log_prior: Tensor

    def __init__(self, task: str, tau: float = 0.5) -> None:
        super().__init__(task)
        self.tau = tau

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Compute the (P + 1,) log prior from the predicate counts of the training set."""
        counts = torch.tensor(spec.statistics.predicate_counts)
        log_prior = (counts / counts.sum()).log().where(counts > 0, 0)
        self.register_buffer('log_prior', F.pad(log_prior, (0, 1)), persistent=False)

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Return the logits minus ``tau`` times the log prior."""
        return pairs.logits - self.tau * self.log_prior
