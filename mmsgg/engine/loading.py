"""From annotations and the cache to batches."""

import itertools
from collections.abc import Iterator, Sequence, Sized
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from mmsgg.registry import DATA_SAMPLERS
from mmsgg.structures import GraphSet, Sample, Statistics
from mmsgg.structures.batch import Batch

from .cache import DetectorCache, read_entry

Item = tuple[Sample, dict[str, Tensor]]


class CachedImages(Dataset[Item]):
    """The images of one split, each with its detector outputs. Building one fills the cache.

    The training split leaves out images without relations, which would be taught as background.
    """

    def __init__(
        self, graphs: GraphSet, split: str, cache: DetectorCache, statistics: Statistics
    ) -> None:
        self.graphs, self.folder = graphs, cache.folder
        self.indices = graphs.related_images() if split == 'train' else np.arange(len(graphs))
        self.keys = cache.fill(graphs, self.indices, split) if cache.detector.channels else None
        self.metainfo = {'vocabulary': graphs.vocabulary, 'statistics': statistics}

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Item:
        features = {} if self.keys is None else read_entry(self.folder, self.keys[index])
        return self.graphs[self.indices[index]], features


def collate(items: Sequence[Item]) -> dict[str, Any]:
    """Return the ``batch`` for the model, and the ``samples`` for metrics and pictures."""
    samples, features = zip(*items, strict=True)
    return {'batch': Batch.of(samples, features), 'samples': samples}


@DATA_SAMPLERS.register_module()
class ResumableSampler(Sampler[int]):
    """An endless shuffled stream of indices that can start anywhere without loading what it skips.

    Attributes:
        position: How many indices each rank has used. The train loop sets it.
    """

    def __init__(self, dataset: Sized, seed: int) -> None:
        self.size, self.seed, self.position = len(dataset), seed, 0

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        rank, world_size = get_dist_info()
        first_epoch, skip = divmod(self.position * world_size, self.size)
        stream = itertools.chain.from_iterable(
            np.random.default_rng([self.seed, epoch]).permutation(self.size).tolist()
            for epoch in itertools.count(first_epoch)
        )
        return itertools.islice(stream, skip + rank, None, world_size)
