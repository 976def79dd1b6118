"""Training a narrow LSTM on the CPU, through oneDNN.

torch runs packed sequences step by step, and oneDNN takes only a full rectangle. Laying the short
sequences end to end fills that rectangle, and takes about half the time of the steps.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Above this width, copying the weights costs what oneDNN saves.
MAX_WIDTH = 128
# Added to a gate, this shuts it.
SHUT = -1e4


def suits_lanes(lstm: nn.LSTM, packed: Tensor) -> bool:
    """Tell whether :func:`run_in_lanes` is faster than torch's own packed sequences."""
    narrow = lstm.num_layers == 1 and lstm.hidden_size <= MAX_WIDTH
    return narrow and packed.is_cpu and lstm.training and torch.backends.mkldnn.is_available()


def run_in_lanes(lstm: nn.LSTM, packed: Tensor, steps: Sequence[int]) -> Tensor:
    """Return a one-layer LSTM's (n, width) outputs for (n, inputs) rows, both in packed order.

    Several sequences share a lane. The rows between them set one more input, which shuts all gates
    and so clears the state, in both directions.

    Args:
        steps: How many sequences reach each step, as a ``PackedSequence``'s ``batch_sizes``.
    """
    length = len(steps)
    running = np.arange(steps[0]) < np.array(steps)[:, None]
    used, slots = list[int](), []
    for size in running.sum(0).tolist():
        lane = next((k for k, taken in enumerate(used) if taken + size <= length), len(used))
        if lane == len(used):
            used.append(0)
        slots.append((used[lane], lane))
        used[lane] += size + 1
    starts, lanes = np.array(slots).T
    rows = torch.from_numpy(((starts + np.arange(length)[:, None]) * len(used) + lanes)[running])
    gaps = F.pad(packed.new_zeros(length * len(used), packed.size(1)), (0, 1), value=1)
    inputs = gaps.index_copy(0, rows, F.pad(packed, (0, 1))).view(length, len(used), -1)
    weights = [
        F.pad(weight, (0, 1), value=SHUT) if name.startswith('weight_ih') else weight
        for name, weight in lstm.named_parameters()
    ]
    state = packed.new_zeros(1 + lstm.bidirectional, len(used), lstm.hidden_size)
    outputs = torch.lstm(
        inputs, (state, state), weights, lstm.bias, 1, 0.0, True, lstm.bidirectional, False
    )[0]
    return outputs.flatten(0, 1).index_select(0, rows)
