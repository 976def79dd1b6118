import torch
from torch import Tensor, nn


class HighwayLSTMCell(nn.Module):
    """An LSTM cell whose output, also its state, is r * h + (1 - r) * Wz for the input z.

    The caller projects the inputs to ``input_width``, for all steps at once. That width holds the
    input gate, a forget gate per source, the candidate, the output and highway (r) gates, and Wz.

    Args:
        sources: How many earlier cells it reads: two on the way up a binary tree.
    """

    def __init__(self, hidden_dim: int, sources: int = 1) -> None:
        super().__init__()
        self.hidden_dim, self.input_width = hidden_dim, (5 + sources) * hidden_dim
        self.recurrent = nn.Linear(sources * hidden_dim, (4 + sources) * hidden_dim)
        for rows in self.recurrent.weight.data.split(hidden_dim):
            for block in rows.split(hidden_dim, dim=1):
                nn.init.orthogonal_(block)
        nn.init.zeros_(self.recurrent.bias)
        nn.init.ones_(self.recurrent.bias[hidden_dim : (1 + sources) * hidden_dim])

    def forward(self, projected: Tensor, state: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new (k, H) hidden and cell state, from the sources' (k, sources * H) ones."""
        gates, carried = projected.split(self.input_width - self.hidden_dim, dim=1)
        gates = (gates + self.recurrent(state)).split(self.hidden_dim, dim=1)
        write, *forget, candidate, read, highway = gates
        memories, memory = memory.split(self.hidden_dim, dim=1), write.sigmoid() * candidate.tanh()
        for gate, earlier in zip(forget, memories, strict=True):
            memory = memory + gate.sigmoid() * earlier
        return carried + highway.sigmoid() * (read.sigmoid() * torch.tanh(memory) - carried), memory
