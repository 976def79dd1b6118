import torch
from torch import Tensor, nn


class HighwayLSTMCell(nn.Module):
    """An LSTM cell whose output, also its state, is r * h + (1 - r) * Wz for the input z.

    The caller projects the inputs to ``input_width``, for all steps at once. That width holds the
    input, forget, candidate, output and highway (r) gates, then Wz.
    """

    def __init__(self, hidden_dim: int) -> None:
        super().__init__()
        self.hidden_dim, self.input_width = hidden_dim, 6 * hidden_dim
        self.recurrent = nn.Linear(hidden_dim, 5 * hidden_dim)
        for block in self.recurrent.weight.split(hidden_dim):
            nn.init.orthogonal_(block)
        nn.init.zeros_(self.recurrent.bias)
        nn.init.ones_(self.recurrent.bias[hidden_dim : 2 * hidden_dim])

    def forward(self, projected: Tensor, state: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Take (k, 6H) inputs and the (k, H) state and memory; return the new state and memory."""
        gates, carried = projected.split(5 * self.hidden_dim, dim=1)
        write, forget, candidate, read, highway = (gates + self.recurrent(state)).chunk(5, dim=1)
        memory = write.sigmoid() * candidate.tanh() + forget.sigmoid() * memory
        return carried + highway.sigmoid() * (read.sigmoid() * torch.tanh(memory) - carried), memory
