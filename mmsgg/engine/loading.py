"""From annotations and the cache to batches."""

import itertools
from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from mmsgg.models import BatchModel
from mmsgg.models.pairs import in_batches
from mmsgg.registry import DATA_SAMPLERS
from mmsgg.structures import GraphSet, Sample
from mmsgg.structures.batch import Batch

from .cache import DetectorCache

Item = tuple[Sample, dict[str, Tensor]]


class CachedImages(Dataset[Item]):
    """The images of one split, each with its detector outputs. Building one fills the cache.

    A detector that learns, or is not cached, gets its inputs instead. The training split leaves
    out images without relations, which would be taught as background; or, for a model that
    needs only boxes, those without any. The split 'unlabelled' keeps all.

    Attributes:
        repeats: How often the sampler draws each of them in one pass.
        counts: The boxes of each that the model pairs; 0 where it finds its own.
        max_pairs: How many pairs the model can predict in one batch.
    """

    def __init__(
        self, graphs: GraphSet, split: str, cache: DetectorCache, model: BatchModel
    ) -> None:
        self.graphs, self.indices = graphs, np.arange(len(graphs))
        if split == 'train' and model.learns_from == 'relations':
            self.indices = graphs.related_images()
        elif split == 'train' and (model.learns_from == 'boxes' or model.task != 'sgdet'):
            self.indices = np.flatnonzero(np.diff(graphs.box_offsets))
        self.repeats = np.ones_like(self.indices)
        self.counts = np.diff(graphs.box_offsets)[self.indices] * (model.task != 'sgdet')
        self.max_pairs = model.max_batch_pairs()
        if split in ('val', 'test'):
            model.check_memory(
                self.counts, lambda i: f'{graphs.source}: image {graphs.image_ids[i]}'
            )
        self.runs_detector = model.learns_from == 'boxes' or not model.detector.cached
        hinted = split == 'train' and model.learns_from != 'images'
        shown = graphs if hinted or model.task != 'sgdet' else graphs.without_objects()
        source = cache.inputs if self.runs_detector else cache.outputs
        self.read = source(shown, self.indices, split) if model.detector.channels else None
        self.metainfo: dict[str, Any] = {'vocabulary': graphs.vocabulary}

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Item:
        return self.graphs[int(self.indices[index])], {} if self.read is None else self.read(index)

    def collate(self, items: Sequence[Item]) -> dict[str, Any]:
        """Return the ``batch`` for the model, and the ``samples`` for metrics and pictures."""
        samples, tensors = zip(*items, strict=True)
        if self.runs_detector:
            return {'batch': replace(Batch.of(samples), inputs=tensors), 'samples': samples}
        return {'batch': Batch.of(samples, tensors), 'samples': samples}


@DATA_SAMPLERS.register_module()
class PairBudgetBatchSampler(Sampler[list[int]]):
    """Batches for prediction, which are smaller where their pairs would not fit in memory."""

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.sampler, self.batch_size = sampler, batch_size

    def __iter__(self) -> Iterator[list[int]]:
        images = self.sampler.dataset
        return in_batches(self.sampler, images.counts, self.batch_size, images.max_pairs)

    @cached_property
    def _length(self) -> int:
        return sum(1 for _ in self)

    def __len__(self) -> int:
        return self._length


@DATA_SAMPLERS.register_module()
class ResumableSampler(Sampler[int]):
    """An endless shuffled stream of indices that can start anywhere without loading what it skips.

    Its length counts a repeated image once, so that resampling does not lengthen the schedule.

    Attributes:
        position: How many indices each rank has used. The train loop sets it.
    """

    def __init__(self, dataset: Sized, seed: int) -> None:
        self.size, self.seed, self.position = len(dataset), seed, 0
        self.pool = np.repeat(np.arange(self.size), getattr(dataset, 'repeats', 1))

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        rank, world_size = get_dist_info()
        first_epoch, skip = divmod(self.position * world_size, len(self.pool))
        stream = itertools.chain.from_iterable(
            np.random.default_rng([self.seed, epoch]).permutation(self.pool).tolist()
            for epoch in itertools.count(first_epoch)
        )
        return itertools.islice(stream, skip + rank, None, world_size)
