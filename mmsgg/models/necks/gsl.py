"""The graph structure learner: section 4.3 of Kim et al., "Adaptive Self-training Framework for
Fine-grained Scene Graph Generation" (ICLR 2024)."""

import torch
from torch import nn

from mmsgg.registry import MODELS

from ..spec import HeadSpec
from .base import Edges, Graph, Neck, SymbolicCode, focal_loss, normed_linear


@MODELS.register_module()
class GSL(Neck):
    """Keeps each edge with its learned probability s of being related.

    Training draws the edges, with a straight-through gradient. Prediction draws nothing: an edge
    weighs and counts s, its expected value.

    Args:
        temperature: The temperature of the Gumbel-sigmoid relaxation that gives the gradient.
        gates_candidates: Whether only kept edges may be pseudo-labelled.
    """

    def __init__(
        self,
        spec: HeadSpec,
        input_dim: int,
        hidden_dim: int,
        temperature: float = 0.5,
        gates_candidates: bool = True,
    ) -> None:
        super().__init__()
        self.temperature, self.gates_candidates = temperature, gates_candidates
        self.visual = nn.Sequential(nn.ReLU(), nn.Linear(input_dim, hidden_dim))
        self.symbolic = SymbolicCode(spec, hidden_dim)
        self.link = nn.Sequential(
            normed_linear(3 * hidden_dim, hidden_dim),
            normed_linear(hidden_dim, hidden_dim // 4),
            nn.ReLU(),
            nn.Linear(hidden_dim // 4, 1),
        )

    def forward(self, graph: Graph) -> Edges:
        """Sample binary edges in training, with a focal loss; else return their probabilities."""
        visual = self.visual(graph.objects)
        ends = [visual.index_select(0, end) for end in graph.pairs.unbind(1)]
        joined = torch.cat([*ends, self.symbolic(graph)], dim=1)
        logits = self.link(joined)[:, 0].float()
        if graph.annotated is None:
            return Edges(logits.sigmoid(), logits.sigmoid())
        soft = ((logits + torch.rand_like(logits).logit(1e-7)) / self.temperature).sigmoid()
        kept = soft > 0.5
        weights = kept * (1 + soft - soft.detach())
        loss = focal_loss(logits, graph.annotated.any(1))
        return Edges(weights, kept.float(), loss, kept if self.gates_candidates else None)
