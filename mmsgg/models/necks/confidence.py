"""The relationship confidence estimator of BGNN (Li et al., CVPR 2021)."""

import torch
from torch import nn

from mmsgg.registry import MODELS

from ..spec import HeadSpec
from .base import Edges, Graph, Neck, SymbolicCode, focal_loss, normed_linear

OFFSET, MIN_WEIGHT = 0.06, 1e-4


@MODELS.register_module()
class ConfidenceEstimator(Neck):
    """Weighs an edge by clamp(slope * (s - 0.06), 0, 1), for its confidence s of being related."""

    #: In fine-tuning, the untrained logit of a new predicate must not move the confidence.
    zero_for_new_names = ('related.weight',)

    def __init__(self, spec: HeadSpec, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.visual = nn.Sequential(nn.ReLU(), nn.Linear(input_dim, hidden_dim))
        self.symbolic = SymbolicCode(spec, hidden_dim)
        self.predicates = nn.Sequential(
            normed_linear(2 * hidden_dim, hidden_dim),
            normed_linear(hidden_dim, spec.num_predicates),
        )
        self.related = nn.Linear(spec.num_predicates, 1)
        self.slope = nn.Parameter(torch.tensor(3.12))

    def forward(self, graph: Graph) -> Edges:
        """Weight edges by their confidence; in training, add its binary and multi-label losses."""
        joined = torch.cat([self.visual(graph.relations), self.symbolic(graph)], dim=1)
        predicates = self.predicates(joined)
        related = self.related(predicates)[:, 0].float()
        weights = (self.slope * (related.sigmoid() - OFFSET)).clamp(0, 1)
        active, loss = (weights > MIN_WEIGHT).float(), None
        if graph.annotated is not None:
            by_predicate = focal_loss(predicates, graph.annotated) / max(len(graph.pairs), 1)
            # Only the last round's slope learns, but DDP needs a gradient for every weight.
            loss = (
                0.8 * focal_loss(related, graph.annotated.any(1))
                + 0.2 * by_predicate
                + 0 * self.slope
            )
        return Edges(weights * active, active, loss)
