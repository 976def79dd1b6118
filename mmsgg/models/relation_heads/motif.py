"""Zellers et al., "Neural Motifs: Scene Graph Parsing with Global Context" (CVPR 2018), in the
form that Scene-Graph-Benchmark.pytorch and ST-SGG use."""

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..features import Features
from ..layers import Chains
from ..ops.lstm import run_in_lanes, suits_lanes
from .base import HeadOutput
from .context import ContextHead


class ChainEncoder(nn.Module):
    """Motif's context encoder: a bidirectional LSTM and a projection to ``hidden_dim``."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_dim, hidden_dim, bidirectional=True)
        self.output = nn.Linear(2 * hidden_dim, hidden_dim)

    def forward(self, chains: Chains, packed: Tensor) -> Tensor:
        """Map (n, input_dim) inputs to (n, hidden_dim) contexts, both in packed order."""
        if not suits_lanes(self.lstm, packed) or torch.is_autocast_enabled('cpu'):
            return self.output(chains.run(self.lstm, packed))
        return self.output(run_in_lanes(self.lstm, packed, chains.steps))


@MODELS.register_module()
class MotifHead(ContextHead):
    """Reads each image's objects from right to left with bidirectional LSTMs."""

    encoder = ChainEncoder

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Order the objects by the x of their centres, and score pairs with teacher forcing."""
        chains = Chains(batch, keys=batch.boxes[:, 0] + batch.boxes[:, 2])
        return self.read(batch, features, pairs, chains, teacher_forcing=True)
