"""Small pieces of graph networks."""

import torch
from torch import Tensor, nn

from mmsgg.models.segments import sum_in_group


def mlp(input_dim: int, hidden_dim: int, output_dim: int) -> nn.Sequential:
    """Return two linear layers with a ReLU between them."""
    return nn.Sequential(
        nn.Linear(input_dim, hidden_dim), nn.ReLU(inplace=True), nn.Linear(hidden_dim, output_dim)
    )


def mean_in_group(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """Average the rows of (m, D) ``values`` into (count, D). An empty group gets 0."""
    sizes = sum_in_group(groups, torch.ones_like(groups), count).clamp(min=1)
    return sum_in_group(groups, values, count) / sizes[:, None]


class GatedUpdate(nn.Module):
    """The update of Li et al., "Gated Graph Sequence Neural Networks" (ICLR 2016).

    It resets the state before the candidate's linear layer, and ``nn.GRUCell`` after it.
    """

    def __init__(self, message_dim: int, state_dim: int) -> None:
        super().__init__()
        self.gates = nn.Linear(message_dim + state_dim, 2 * state_dim)
        self.candidate = nn.Linear(message_dim + state_dim, state_dim)

    def forward(self, messages: Tensor, states: Tensor) -> Tensor:
        """Return the new (..., state_dim) states, given (..., message_dim) messages."""
        update, reset = self.gates(torch.cat([messages, states], -1)).sigmoid().chunk(2, dim=-1)
        candidate = self.candidate(torch.cat([messages, reset * states], -1)).tanh()
        return torch.addcmul(states, update, candidate - states)
