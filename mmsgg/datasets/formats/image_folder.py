from dataclasses import replace
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, ImageKeys, Statistics
from mmsgg.utils import InputError
from mmsgg.utils.image_files import find_images

from ..base import SceneGraphDataset
from ..sources import Source, open_source
from .by_image import ImageRecord, join_images, numbered


@DATASETS.register_module()
class ImageFolderDataset(SceneGraphDataset):
    """Unannotated images from a folder and its subfolders, rotated by their EXIF orientation.

    Args:
        held_out_of: The config of a dataset whose validation and test images to leave out.
    """

    def __init__(self, *arguments: Any, held_out_of: Source | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.held_out_of = held_out_of

    def split(self, name: str) -> GraphSet:
        """Return the folder's images, without those that ``held_out_of`` evaluates on."""
        if name not in self._splits:
            graphs, owner = self.checked(name), self.held_out_of
            self._splits[name] = (
                graphs if owner is None else open_source(owner).without_held_out(graphs)
            )
        return self._splits[name]

    @property
    def training_keys(self) -> ImageKeys:
        """An empty set of keys, because a model learns no annotation from these images."""
        graphs = self.split('train')
        return self.image_keys(graphs.subset(np.zeros(len(graphs), dtype=bool)))

    @property
    def full_statistics(self) -> Statistics:
        """The same as ``statistics``, because there are no relations to hide."""
        return self.statistics

    def read(self, split: str) -> GraphSet:
        """List the images, with their relative paths as ids. Only 'train' exists."""
        if split != 'train':
            raise InputError(f'{self.root} is a plain folder of images: it has no {split} split.')
        if not self.root.is_dir():
            raise InputError(f'The image folder {self.root} does not exist.')
        images = [
            ImageRecord(path.relative_to(self.root).as_posix(), path, (0, 0), [], [], [])
            for path in find_images(self.root)
        ]
        return replace(join_images(self.root, numbered((), ()), images), upright=True)
