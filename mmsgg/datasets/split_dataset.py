"""One split as the dataset of a dataloader: inputs and data samples, through a pipeline."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL.Image import Image

from mmsgg.io.relations import read_relations
from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet

from .image_checks import usable_contents
from .meta import load_meta
from .sources import open_source
from .unlabelled import unlabelled_images

if TYPE_CHECKING:
    from .cache import DetectorCache


@DATASETS.register_module()
class SplitDataset:
    """The images of one split, with the labels of the model's vocabulary.

    An item is ``inputs`` and ``data_samples``, as in mmdet. On its own, the dataset gives the image
    as (3, H, W) BGR bytes. Once ``DataHook`` has bound it to a model, it gives what the detector
    takes, or its cached outputs wherever those are valid.

    Args:
        meta: The arguments of :func:`~mmsgg.datasets.meta.load_meta`, which name the dataset.
        split: 'train', 'val', 'test' or 'unlabelled'.
        pipeline: The configs of its transforms.
        mirrored_words: The words that a flip swaps in names; by default left and right.
        needs: What a training image must have: 'relations', since one without would be trained as
            all background; 'boxes'; or 'images' for nothing.
        relations: A ``relations.json`` that replaces the training relations.
        unlabelled: For that split, the ``source`` of :func:`unlabelled_images`, with ``detects``.

    Attributes:
        graphs: All images of the split.
        indices: Those that the dataset gives, in order.
        repeats: How often the sampler draws each of them in one pass.
        counts: The boxes of each that the model pairs; 0 where it finds its own.
        max_pairs: How many pairs the model can predict in one batch.
    """

    def __init__(
        self,
        meta: dict[str, Any],
        split: str,
        pipeline: Sequence[Any] = (),
        mirrored_words: dict[str, str] | None = None,
        needs: str = 'relations',
        relations: str | None = None,
        unlabelled: str | bool = True,
        detects: bool = False,
    ) -> None:
        from mmsgg.structures.data_sample import SceneGraphDataSample

        from .transforms import Pipeline

        self.source, self.split, self.needs = open_source(meta['dataset']), split, needs
        known = load_meta(**meta)
        if split == 'unlabelled':
            own = unlabelled_images(unlabelled, self.source, detects)
        else:
            own = (
                self.source.test_images(known.seen) if split == 'test' else self.source.split(split)
            )
        owner = f'the model {meta["checkpoint"]}' if meta.get('testing') else 'the training split'
        graphs = own.relabelled(known.vocabulary, owner)
        self.use(read_relations(relations, graphs) if relations and split == 'train' else graphs)
        self.pipeline = None
        if pipeline:
            training = split in ('train', 'unlabelled')
            self.pipeline = Pipeline(pipeline, known.vocabulary, training, mirrored_words)
        self.metainfo = {
            'classes': known.vocabulary.classes,
            'predicates': known.vocabulary.predicates,
            'vocabulary': graphs.vocabulary,
            'statistics': known.full_statistics if len(known.full_statistics.triplets) else None,
            'renumbered': not own.vocabulary.has_names_of(known.vocabulary),
        }
        self.max_pairs = 2**62
        self._pack = SceneGraphDataSample.from_sample
        self._reads_pixels, self._shows_boxes = True, True
        self._prepare: Callable[[Image, np.ndarray], Any] = _as_tensor
        self._cached: Callable[[int], Any] | None = None

    def use(self, graphs: GraphSet) -> None:
        """Give the images of ``graphs`` from now on, each once in a pass."""
        self.graphs, self.indices = graphs, np.arange(len(graphs))
        if self.split == 'train' and self.needs == 'relations':
            self.indices = graphs.related_images()
        elif self.split == 'train' and self.needs == 'boxes':
            self.indices = np.flatnonzero(np.diff(graphs.box_offsets))
        self.repeats = np.ones_like(self.indices)
        self.counts = np.diff(graphs.box_offsets)[self.indices]

    def check(self, model: Any) -> None:
        """Refuse images that ``model`` could not read or, outside training, not predict."""
        graphs, self.max_pairs = self.graphs, model.max_batch_pairs()
        self.counts = self.counts * (model.task != 'sgdet')
        if self.split in ('val', 'test'):
            model.check_memory(
                self.counts, lambda i: f'{graphs.source}: image {graphs.image_ids[i]}'
            )
        if model.detector.channels:
            usable_contents(graphs.select(self.indices), self.source.cache_dir)

    def bind(self, model: Any, cache: DetectorCache) -> None:
        """Give from now on what ``model`` takes, and fill the cache if it is valid."""
        from .cache import Preparation

        self.check(model)
        detector = model.detector
        self._reads_pixels, self._prepare = bool(detector.channels), Preparation(detector)
        # In SGDet, a detector sees the annotated boxes only in order to train a head.
        self._shows_boxes = model.task != 'sgdet' or (
            self.split == 'train' and self.needs != 'images'
        )
        shown = self.graphs if self._shows_boxes else self.graphs.without_objects()
        self._cached = None
        if self._reads_pixels and self.pipeline is None and detector.frozen:
            whole = detector.cached and not model.trains_detector
            if whole or detector.trunk is not None:
                self._cached = (cache.outputs if whole else cache.inputs)(
                    shown, self.indices, self.split
                )

    def unaugmented(self) -> Self:
        """Return the same images as they are on disk, for a pass that only looks at them."""
        plain = copy.copy(self)
        plain.pipeline = self.pipeline if self.split in ('val', 'test') else None
        return plain

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = original = self.graphs[int(self.indices[index])]
        if self._cached is not None:
            return {'inputs': self._cached(index), 'data_samples': self._pack(sample)}
        image = sample.load_image() if self._reads_pixels else None
        if self.pipeline is not None:
            sample, image = self.pipeline(sample, image, getattr(index, 'seed', None))
        boxes = sample.graph.boxes[: None if self._shows_boxes else 0]
        inputs = None if image is None else self._prepare(image, boxes)
        return {'inputs': inputs, 'data_samples': self._pack(sample, original)}


def _as_tensor(image: Image, boxes: np.ndarray) -> Any:
    import torch

    return torch.tensor(np.asarray(image)).permute(2, 0, 1).flip(0)
