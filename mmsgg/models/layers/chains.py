import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from mmsgg.structures.batch import Batch


class Chains:
    """The objects of each image as one sequence, for recurrent layers, without padding.

    Packed order is torch's: the first object of every image, then the second of those that have
    one, and so on, with longer images first.

    Args:
        keys: (n,) each image's sequence runs from its highest key down.

    Attributes:
        steps: How many sequences are still running at each step.
    """

    def __init__(self, batch: Batch, keys: Tensor) -> None:
        counts = np.array(batch.counts)
        longest_first = np.argsort(-counts, kind='stable')
        step = np.arange(counts.max())[:, None]
        running = step < counts[longest_first]
        positions = ((counts.cumsum() - counts)[longest_first] + step)[running]
        by_key = keys.argsort(descending=True, stable=True)
        in_sequence = by_key[batch.images[by_key].argsort(stable=True)]
        self.steps: list[int] = running.sum(1).tolist()
        self._order = in_sequence[torch.from_numpy(positions).to(keys.device)]
        self._inverse = self._order.argsort()

    def pack(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self._order)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self._inverse)

    def run(self, lstm: nn.LSTM, packed: Tensor) -> Tensor:
        return lstm(PackedSequence(packed, torch.tensor(self.steps)))[0].data
