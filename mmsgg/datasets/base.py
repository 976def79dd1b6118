import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from mmsgg.structures import DatasetMeta, GraphSet, ImageKeys, Statistics
from mmsgg.utils import InputError
from mmsgg.utils.errors import report
from mmsgg.utils.image_files import read_contents, read_headers
from mmsgg.utils.images import load_image
from mmsgg.utils.paths import is_file

from .box_checks import check_boxes
from .image_checks import missing_folders
from .splits import (
    SPLITS,
    Splits,
    hold_out,
    hold_out_by_position,
    with_few_labels,
    with_pairs_hidden,
)
from .strays import mend_annotations, mend_sizes


class SceneGraphDataset(ABC):
    """The splits of one dataset. A format implements :meth:`read` and ``layout``.

    Args:
        data_root: The folder that holds the dataset. Nothing is written there.
        cache_dir: Where to remember the sizes and the hashes of image files.

    Attributes:
        splits_by_position: Whether this is the result of :meth:`divided_by_position`.
        metas: What ``load_meta`` has found, by its other arguments.
    """

    #: Which files go where and where to get them, for the error when some are missing.
    layout: str
    #: Whether a repeated triplet counts again in training, as in a benchmark's own statistics.
    trains_on_repeats = False
    #: A published dataset keeps its splits as they are, and has its stray records mended.
    published = False

    def __init__(self, data_root: str, cache_dir: str = 'work_dirs/cache') -> None:
        self.root = Path(data_root).expanduser()
        self.cache_dir = Path(cache_dir)
        self.splits_by_position = False
        self.metas: dict[tuple[str | None, bool, bool], DatasetMeta] = {}
        self._files: Splits = {}
        self._splits: Splits = {}
        self._labelled: tuple[float, int] | None = None
        self._hidden: tuple[float, int] | None = None

    @abstractmethod
    def read(self, split: str) -> GraphSet:
        """Parse 'train', 'val' or 'test'. Sizes that the files do not give may be 0."""

    def stored(self) -> Sequence[str]:
        """Return the splits that have files. The others are held out of the training images."""
        return SPLITS

    def split(self, name: str) -> GraphSet:
        """Return a split, read and checked once. A stored test split needs no other file."""
        if name not in self._splits:
            stored = self.stored()
            fixed = name in stored and (name == 'test' or self.published)
            if name != 'train' and (fixed or 'train' not in stored):
                self._splits[name] = self.checked(name)
            else:
                splits = self._divide()
                self._splits |= splits | self._for_training(splits['train'])
        return self._splits[name]

    def checked(self, split: str) -> GraphSet:
        """Return all that the files of a split hold, with the sizes of its images."""
        if split not in self._files:
            graphs = self.read(split)
            if not len(graphs):
                raise InputError(f'{graphs.source} has no images.')
            graphs = self._with_sizes(graphs)
            if self.published:
                graphs = mend_sizes(mend_annotations(graphs), self.headers(graphs.paths))
            self._files[split] = graphs.with_merged_names()
            self.check(self._files[split])
        return self._files[split]

    def check(self, graphs: GraphSet) -> None:
        """Report what is wrong with a file's boxes, once the sizes of its images are known."""
        check_boxes(graphs)

    def test_images(self, seen: ImageKeys | None) -> GraphSet:
        """Return what to test a model on that was trained and validated on the images ``seen``.

        That is the test split or, if it has no file, the whole training file; less those images.
        """
        graphs = self.checked('test' if self.has_test_file() else 'train')
        if seen is None or (self.published and self.has_test_file()):
            return graphs
        known = seen.includes(self.image_keys(graphs), recoded=not self.is_meant_for_testing())
        if known.all():
            raise InputError(
                f'The model was trained or validated on all {len(graphs):,} images of '
                f'{graphs.source}, so none is left to test it on.'
            )
        if known.any() and self.is_meant_for_testing():
            logging.getLogger('mmsgg').warning(
                f'{graphs.source}: left out {known.sum():,} image(s) on which the model was '
                f'trained or validated, such as {graphs.names[known.argmax()]}.'
            )
        return graphs.subset(~known)

    def without_held_out(self, graphs: GraphSet) -> GraphSet:
        """Return those of some further images that are neither validation nor test images."""
        own, val, test = (
            self.image_keys(one, decode=True)
            for one in (graphs, self.split('val'), self.split('test'))
        )
        if (known := (val | test).includes(own)).all():
            raise InputError(f'{graphs.source} has only validation and test images.')
        if known.any():
            logging.getLogger('mmsgg').warning(
                f'{graphs.source}: left out {known.sum():,} validation and test image(s).'
            )
        return graphs.subset(~known)

    def has_test_file(self) -> bool:
        """Tell whether the test split is not held out of the training file."""
        return 'test' in (stored := self.stored()) or 'train' not in stored

    def is_meant_for_testing(self) -> bool:
        """Tell whether the file that :meth:`test_images` reads is declared to be a test split."""
        return self.has_test_file()

    def image_keys(self, graphs: GraphSet, decode: bool = False) -> ImageKeys:
        """Return what recognises these images again.

        Args:
            decode: Hash the pixels of a published dataset too, whose names are otherwise enough.
        """
        pixels = np.zeros(len(graphs), dtype=np.int64)
        if decode or not self.published:
            contents = read_contents(graphs.paths.tolist(), self.cache_dir)
            pixels[:] = [0 if own is None or own.blank else own.digest for own in contents]
        return ImageKeys.of(graphs, pixels)

    @cached_property
    def training_keys(self) -> ImageKeys:
        """The images that a run on this dataset is trained and validated on."""
        return self.image_keys(self.split('train')) | self.image_keys(self.split('val'))

    def divided_by_position(self) -> Self:
        """Return this dataset with the splits that models and runs of format 1 were trained on."""
        earlier = copy.copy(self)
        for name in dir(type(self)):
            if isinstance(getattr(type(self), name), cached_property):
                vars(earlier).pop(name, None)
        earlier.splits_by_position = True
        earlier._splits, earlier._files, earlier.metas = {}, {}, {}
        return earlier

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
        """The counts of the training relations that a run may see."""
        return Statistics.of(self.split('train'))

    @cached_property
    def full_statistics(self) -> Statistics:
        """The counts of all training relations. They define the zero-shot set and the groups."""
        if self.split('train') is self._splits['full']:
            return self.statistics
        return Statistics.of(self._splits['full'])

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
        return read_headers(paths.tolist(), self.cache_dir)

    def _divide(self) -> Splits:
        missing = [name for name in SPLITS[1:] if name not in self.stored()]
        divide = hold_out_by_position if self.splits_by_position else hold_out
        splits = divide(self.checked('train'), missing)
        if self.published:
            return splits
        splits |= {name: self.checked(name) for name in SPLITS[1:] if name not in missing}
        return splits if self.splits_by_position else self._without_shared_images(splits)

    def _without_shared_images(self, splits: Splits) -> Splits:
        """Take the test images out of validation, and the images of both out of training."""
        tested = self.image_keys(splits['test'])
        train, val = (self._without(splits[name], name, tested, 'test') for name in SPLITS[:2])
        if len(train) and not len(val):
            train, val = hold_out(train, ['val']).values()
        train = self._without(train, 'train', self.image_keys(val), 'val')
        if not len(train):
            raise InputError(
                f'Every training image of {train.source} is also in the validation or test split, '
                'by its content or by its name and boxes. None is left to train on.'
            )
        return {'train': train, 'val': val, 'test': splits['test']}

    def _without(self, graphs: GraphSet, split: str, keys: ImageKeys, owner: str) -> GraphSet:
        if not (shared := keys.includes(self.image_keys(graphs))).any():
            return graphs
        logging.getLogger('mmsgg').warning(
            f'{graphs.source}: {shared.sum():,} image(s), such as {graphs.names[shared.argmax()]}, '
            f'are in the {owner} split too, and are left out of the {split} split.'
        )
        return graphs.subset(~shared)

    def _for_training(self, graphs: GraphSet) -> Splits:
        """Return 'train' with the relations that a run may see, 'full', and perhaps 'hidden'."""
        splits = dict.fromkeys(
            ('train', 'full'), graphs if self.trains_on_repeats else graphs.without_repeats()
        )
        if self._labelled is not None:
            splits['train'] = with_few_labels(splits['train'], *self._labelled)
        if self._hidden is not None:
            splits['train'], splits['hidden'] = with_pairs_hidden(splits['train'], *self._hidden)
        return splits

    def _with_sizes(self, graphs: GraphSet) -> GraphSet:
        """Read from the files the sizes that the annotations do not give."""
        if not (unknown := ~graphs.sizes.all(1)).any():
            return graphs
        sizes, headers = graphs.sizes.copy(), self.headers(graphs.paths[unknown])
        turned = headers[:, 2:] * graphs.upright
        sizes[unknown] = np.where(turned, headers[:, 1::-1], headers[:, :2])
        faults, rows = missing_folders(graphs, np.flatnonzero(sizes[:, 0] == 0))
        for fault in faults:
            report(f'{fault} That needs the width and height of each image in the file.')
        for row in rows:
            image = f'{graphs.source}: image {graphs.image_ids[row]} has no width and height, and'
            try:
                sizes[row] = load_image(path := graphs.paths[row], upright=graphs.upright).size
            except InputError as error:
                report(f'{image} {error if is_file(path) else f"its file {path} is missing."}')
        return replace(graphs, sizes=sizes)


def _as_share(share: float, name: str) -> float:
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share <= 1:
        raise InputError(f'{name} is {share!r}, but must be above 0 and at most 1.')
    return share
