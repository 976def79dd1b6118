"""The order of the images, and how they are joined into batches."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmsgg.models.task_modules.pairs import in_batches
from mmsgg.registry import DATA_SAMPLERS, FUNCTIONS


@FUNCTIONS.register_module()
def collate_images(items: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """List the images' ``inputs`` and their ``data_samples``. The model joins them."""
    return {key: [item[key] for item in items] for key in items[0]}


class Draw(int):
    """An image's index, with the ``seed`` for its random transforms in this draw."""

    seed: int


@DATA_SAMPLERS.register_module()
class PairBudgetBatchSampler(Sampler[list[int]]):
    """Batches for prediction, which are smaller where their pairs would not fit in memory."""

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.sampler, self.batch_size = sampler, batch_size
        self._lengths: dict[int, int] = {}

    def __iter__(self) -> Iterator[list[int]]:
        images = self.sampler.dataset
        return in_batches(self.sampler, images.counts, self.batch_size, images.max_pairs)

    def __len__(self) -> int:
        if (budget := self.sampler.dataset.max_pairs) not in self._lengths:
            self._lengths[budget] = sum(1 for _ in self)
        return self._lengths[budget]


@DATA_SAMPLERS.register_module()
class ResumableSampler(Sampler[int]):
    """A shuffled stream of indices that can start anywhere without loading what it skips.

    It draws each image as often as the dataset's ``repeats`` say. Its length counts a repeated
    image once, so that resampling does not lengthen the schedule.

    Args:
        endless: False ends it after that length, for a loop over epochs.

    Attributes:
        position: How many indices each rank has used. The train loop sets it.
    """

    def __init__(self, dataset: Any, seed: int, endless: bool = True) -> None:
        self.dataset, self.seed, self.endless, self.position = dataset, seed, endless, 0

    def set_epoch(self, epoch: int) -> None:
        """Start after so many times its length."""
        self.position = epoch * len(self)

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / get_dist_info()[1])

    def __iter__(self) -> Iterator[int]:
        rank, world_size = get_dist_info()
        pool = np.repeat(np.arange(len(self.dataset)), getattr(self.dataset, 'repeats', 1))
        first_epoch, skip = divmod(start := self.position * world_size, len(pool))
        stream = itertools.chain.from_iterable(
            np.random.default_rng([self.seed, epoch]).permutation(pool).tolist()
            for epoch in itertools.count(first_epoch)
        )
        end = None if self.endless else skip + len(self) * world_size
        own = itertools.islice(stream, skip + rank, end, world_size)
        if getattr(self.dataset, 'pipeline', None) is None:
            return own
        return map(self._draw, own, itertools.count(start + rank, world_size), strict=False)

    def _draw(self, index: int, place: int) -> Draw:
        draw = Draw(index)
        draw.seed = int(np.random.SeedSequence([self.seed, place]).generate_state(1)[0])
        return draw
