import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mmsgg.structures import GraphSet, Statistics
from mmsgg.utils import InputError
from mmsgg.utils.errors import report
from mmsgg.utils.images import read_header
from mmsgg.utils.memo import map_files
from mmsgg.utils.paths import is_file

SPLITS = ('train', 'val', 'test')
MAX_BOXES = 1000
# A split without a file takes this share of the related training images, up to this many.
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 5000


class SceneGraphDataset(ABC):
    """The splits of one dataset. A format implements :meth:`read` and ``layout``.

    Args:
        data_root: The folder that holds the dataset. Nothing is written there.
        cache_dir: Where to remember the sizes of image files.
    """

    #: Which files go where and where to get them, for the error when some are missing.
    layout: str
    #: Whether a repeated triplet counts again in training, as in a benchmark's own statistics.
    trains_on_repeats = False

    def __init__(self, data_root: str, cache_dir: str = 'work_dirs/cache') -> None:
        self.root = Path(data_root).expanduser()
        self.cache_dir = Path(cache_dir)
        self._splits: dict[str, GraphSet] = {}
        self._labelled: tuple[float, int] | None = None
        self._hidden: tuple[float, int] | None = None

    @abstractmethod
    def read(self, split: str) -> GraphSet:
        """Parse 'train', 'val' or 'test'. Sizes that the files do not give may be 0."""

    def stored(self) -> Sequence[str]:
        """Return the splits that have files. The others are held out of the training images."""
        return SPLITS

    def split(self, name: str) -> GraphSet:
        """Return a split, read and checked once."""
        if name not in self._splits:
            missing = [split for split in SPLITS[1:] if split not in self.stored()]
            if name == 'train' or name in missing:
                splits = _hold_out(self.checked('train'), missing)
                self._splits |= splits | self._for_training(splits['train'])
            else:
                self._splits[name] = self.checked(name)
        return self._splits[name]

    def checked(self, split: str) -> GraphSet:
        """Return all that the files of a split hold, with the sizes of its images."""
        graphs = self._with_sizes(self.read(split))
        _check_boxes(graphs)
        return graphs

    def limit_labels(self, share: float, seed: int) -> None:
        """Keep the relations of only a share of the related training images; all keep their boxes.

        Call this before reading. With one seed, a smaller share is part of a larger one.
        """
        self._labelled = _as_share(share, 'labelled_share'), seed

    def hide_relations(self, share: float, seed: int) -> None:
        """Move a share of the related training pairs to :attr:`hidden`. Call before reading."""
        self._hidden = _as_share(share, 'hidden_share'), seed

    @property
    def hidden(self) -> GraphSet | None:
        """The training images with the relations that :meth:`hide_relations` took from them."""
        self.split('train')
        return self._splits.get('hidden')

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
        """Return (N, 3) stored width, height and EXIF quarter turn; zeros without a good file."""
        found = np.array([is_file(path) for path in paths], dtype=bool)
        headers = np.zeros((len(paths), 3), dtype=np.int64)
        if found.any():
            headers[found] = map_files(_header_or_zeros, paths[found].tolist(), self.cache_dir)
        return headers

    def _for_training(self, graphs: GraphSet) -> dict[str, GraphSet]:
        """Return 'train' with the relations that a run may see, and perhaps 'hidden'."""
        if not self.trains_on_repeats:
            graphs = graphs.without_repeats()
        if self._labelled is not None:
            graphs = _with_few_labels(graphs, *self._labelled)
        if self._hidden is None:
            return {'train': graphs}
        kept, hidden = _with_pairs_hidden(graphs, *self._hidden)
        return {'train': kept, 'hidden': hidden}

    def _with_sizes(self, graphs: GraphSet) -> GraphSet:
        unknown = (graphs.sizes == 0).any(1)
        sizes = graphs.sizes.copy()
        sizes[unknown] = self.headers(graphs.paths[unknown])[:, :2]
        for i in np.flatnonzero(sizes[:, 0] == 0):
            try:
                sizes[i] = read_header(graphs.paths[i])[:2]
            except InputError as error:
                path = Path(graphs.paths[i])
                fault = error if is_file(path) else f'its file {path} is missing.'
                image = f'{graphs.source}: image {graphs.image_ids[i]}'
                report(f'{image} has no width and height, and {fault}')
        return replace(graphs, sizes=sizes)


def _header_or_zeros(path: str) -> tuple[int, int, bool]:
    try:
        return read_header(path)
    except InputError:
        return 0, 0, False


def _hold_out(graphs: GraphSet, names: Sequence[str]) -> dict[str, GraphSet]:
    """Return 'train' and the splits ``names``: the same random images in every run."""
    if not names:
        return {'train': graphs}
    related = graphs.related_images()
    # A file without relations can still train a detector.
    images = np.random.default_rng(0).permutation(related if len(related) else len(graphs))
    if len(images) <= len(names):
        raise InputError(
            f'{graphs.source} has {len(images)} image(s) with relations. With no file for '
            f'{" or ".join(names)}, it needs at least {len(names) + 1}: one for each split.'
        )
    count = min(max(round(HELD_OUT_SHARE * len(images)), 1), MAX_HELD_OUT)
    logging.getLogger('mmsgg').warning(
        f'There is no file for {" or ".join(names)}, so {count:,} image(s) of {graphs.source} are '
        f'held out for {"each" if len(names) > 1 else "it"}.'
    )
    owners = np.zeros(len(graphs), dtype=int)
    owners[images[: count * len(names)]] = np.repeat(np.arange(1, len(names) + 1), count)
    return {name: graphs.subset(owners == k) for k, name in enumerate(('train', *names))}


def _with_few_labels(graphs: GraphSet, share: float, seed: int) -> GraphSet:
    images = np.random.default_rng(seed).permutation(graphs.related_images())
    kept = np.isin(graphs.relation_images(), images[: max(round(share * len(images)), 1)])
    return graphs.with_relations(graphs.all_relations()[kept])


def _with_pairs_hidden(graphs: GraphSet, share: float, seed: int) -> tuple[GraphSet, GraphSet]:
    relations = graphs.all_relations()
    codes, pairs = np.unique(relations @ [len(graphs.boxes), 1, 0], return_inverse=True)
    hidden = (np.random.default_rng(seed).permutation(len(codes)) < share * len(codes))[pairs]
    return graphs.with_relations(relations[~hidden]), graphs.with_relations(relations[hidden])


def _as_share(share: float, name: str) -> float:
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share <= 1:
        raise InputError(f'{name} is {share!r}, but must be above 0 and at most 1.')
    return share


def _check_boxes(graphs: GraphSet) -> None:
    if not len(graphs):
        raise InputError(f'{graphs.source} has no images.')
    counts = np.diff(graphs.box_offsets)
    for i in np.flatnonzero(counts > MAX_BOXES):
        report(
            f'{graphs.source}: image {graphs.image_ids[i]} has {counts[i]:,} '
            f'boxes; the limit is {MAX_BOXES:,}.'
        )
    boxes, images = graphs.boxes, graphs.box_images()
    if len(boxes) and boxes.max() <= 1.01 < graphs.sizes.min():
        report(f'{graphs.source}: all boxes lie within 0 to 1, but must be in pixels.')
    outside = ((boxes[:, :2] > graphs.sizes[images]) | (boxes[:, 2:] < 0)).any(1)
    if outside.any():
        sample = graphs[images[outside.argmax()]]
        # Public datasets hold a few of these, so they cannot be refused.
        logging.getLogger('mmsgg').warning(
            f'{graphs.source}: {outside.sum()} of the boxes lie wholly outside their image. The '
            f'first has corners {boxes[outside.argmax()].tolist()}, in image {sample.image_id} of '
            f'{sample.size[0]}x{sample.size[1]} pixels.'
        )
