import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mmsgg.structures import GraphSet, Statistics
from mmsgg.utils import InputError
from mmsgg.utils.images import read_header
from mmsgg.utils.memo import map_files

SPLITS = ('train', 'val', 'test')
MAX_BOXES = 1000


class SceneGraphDataset(ABC):
    """The splits of one dataset. A format implements :meth:`read` and ``layout``.

    Args:
        data_root: The folder that holds the dataset. Nothing is written there.
        cache_dir: Where to remember the sizes of image files.
    """

    #: Which files go where and where to get them, for the error when some are missing.
    layout: str

    def __init__(self, data_root: str, cache_dir: str = 'work_dirs/cache') -> None:
        self.root = Path(data_root).expanduser()
        self.cache_dir = Path(cache_dir)
        self._splits: dict[str, GraphSet] = {}
        self._labelled: tuple[float, int] | None = None

    @abstractmethod
    def read(self, split: str) -> GraphSet:
        """Parse 'train', 'val' or 'test'. Sizes that the files do not give may be 0."""

    def split(self, name: str) -> GraphSet:
        """Return a split, read and checked once."""
        if name not in self._splits:
            graphs = self._with_sizes(self.read(name))
            _check_boxes(graphs)
            if name == 'train' and self._labelled is not None:
                graphs = _with_few_labels(graphs, *self._labelled)
            self._splits[name] = graphs
        return self._splits[name]

    def limit_labels(self, share: float, seed: int) -> None:
        """Keep the relations of only a share of the related training images; all keep their boxes.

        Call this before reading. With one seed, a smaller share is part of a larger one.
        """
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share <= 1:
            raise InputError(f'labelled_share is {share!r}, but must be above 0 and at most 1.')
        self._labelled = share, seed

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics.of(self.split('train'))

    def find(self, *names: str) -> Path:
        """Return the first of ``names`` that exists in the root, or explain the layout."""
        for name in names:
            if (self.root / name).is_file():
                return self.root / name
        fault = f'has no {" or ".join(names)}' if self.root.is_dir() else 'does not exist'
        raise InputError(
            f'The dataset folder {self.root} {fault}.\n\n{self.layout.format(root=self.root)}\n'
            'To use another folder or format, pass --data-root FOLDER or --dataset NAME.\n'
            'To try the built-in synthetic sample, which needs no download, add\n'
            '    --dataset sample --detector tiny'
        )

    def headers(self, paths: np.ndarray) -> np.ndarray:
        """Return (N, 3) stored width, height and EXIF quarter turn; zeros for a missing file."""
        found = np.array([Path(path).is_file() for path in paths], dtype=bool)
        headers = np.zeros((len(paths), 3), dtype=np.int64)
        if found.any():
            headers[found] = map_files(read_header, paths[found].tolist(), self.cache_dir)
        return headers

    def _with_sizes(self, graphs: GraphSet) -> GraphSet:
        unknown = (graphs.sizes == 0).any(1)
        sizes = graphs.sizes.copy()
        sizes[unknown] = self.headers(graphs.paths[unknown])[:, :2]
        if len(missing := np.flatnonzero(sizes[:, 0] == 0)):
            raise InputError(
                f'{graphs.source}: image {graphs.image_ids[missing[0]]} has no width and height, '
                f'and its file {graphs.paths[missing[0]]} is missing.'
            )
        return replace(graphs, sizes=sizes)


def _with_few_labels(graphs: GraphSet, share: float, seed: int) -> GraphSet:
    images = np.random.default_rng(seed).permutation(graphs.related_images())
    kept = np.isin(graphs.relation_images(), images[: max(round(share * len(images)), 1)])
    return graphs.with_relations(graphs.all_relations()[kept])


def _check_boxes(graphs: GraphSet) -> None:
    if not len(graphs):
        raise InputError(f'{graphs.source} has no images.')
    counts = np.diff(graphs.box_offsets)
    if counts.max() > MAX_BOXES:
        raise InputError(
            f'{graphs.source}: image {graphs.image_ids[counts.argmax()]} has {counts.max():,} '
            f'boxes; the limit is {MAX_BOXES:,}.'
        )
    boxes, images = graphs.boxes, graphs.box_images()
    if len(boxes) and boxes.max() <= 1.01 < graphs.sizes.min():
        raise InputError(f'{graphs.source}: all boxes lie within 0 to 1, but must be in pixels.')
    outside = ((boxes[:, :2] > graphs.sizes[images]) | (boxes[:, 2:] < 0)).any(1)
    if outside.any():
        sample = graphs[images[outside.argmax()]]
        # Public datasets hold a few of these, so they cannot be refused.
        logging.getLogger('mmsgg').warning(
            f'{graphs.source}: {outside.sum()} of the boxes lie wholly outside their image. The '
            f'first has corners {boxes[outside.argmax()].tolist()}, in image {sample.image_id} of '
            f'{sample.size[0]}x{sample.size[1]} pixels.'
        )
