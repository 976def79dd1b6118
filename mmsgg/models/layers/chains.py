import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from mmsgg.structures.batch import Batch

from .ordering import Ordering


class Chains(Ordering):
    """The objects of each image as one sequence, for recurrent layers, without padding.

    Packed order is torch's: the first object of every image, then the second of those that have
    one, and so on, with longer images first.

    Args:
        keys: (n,) sort keys. Each image's objects are ordered from the highest key down.
    """

    def __init__(self, batch: Batch, keys: Tensor) -> None:
        counts = np.array(batch.counts)
        longest_first = np.argsort(-counts, kind='stable')
        step = np.arange(counts.max())[:, None]
        running = step < counts[longest_first]
        positions = ((counts.cumsum() - counts)[longest_first] + step)[running]
        by_key = keys.argsort(descending=True, stable=True)
        in_sequence = by_key[batch.images[by_key].argsort(stable=True)]
        order = in_sequence[torch.from_numpy(positions).to(keys.device)]
        super().__init__(order, running.sum(1).tolist())

    def from_parents(self, step: int, values: Tensor) -> Tensor:
        """Keep the rows of the sequences that reach ``step``; a parent is the previous object."""
        return values[: self.steps[step]]

    def run(self, lstm: nn.LSTM, packed: Tensor) -> Tensor:
        """Return the LSTM's (n, width) outputs for (n, inputs) rows, both in packed order."""
        # On the CPU it stays in float32: without AVX-512, oneDNN has no bfloat16 LSTM.
        with torch.autocast('cpu', enabled=False):
            inputs = packed.float() if packed.is_cpu else packed
            return lstm(PackedSequence(inputs, torch.tensor(self.steps)))[0].data
