import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError
from mmsgg.utils.images import find_images

from .base import SceneGraphDataset
from .by_image import ImageRecord, join_images, numbered


@DATASETS.register_module()
class ImageFolderDataset(SceneGraphDataset):
    """Every image in a folder and below it, upright by its EXIF, with no annotations at all."""

    def read(self, split: str) -> GraphSet:
        if split != 'train':
            raise InputError(f'{self.root} is a plain folder of images: it has no {split} split.')
        if not self.root.is_dir():
            raise InputError(f'The image folder {self.root} does not exist.')
        paths = find_images(self.root)
        headers = self.headers(np.array(paths, dtype=str))
        sizes = np.where(headers[:, 2:], headers[:, 1::-1], headers[:, :2]).tolist()
        images = [
            ImageRecord(path.relative_to(self.root).as_posix(), path, size, [], [], [])
            for path, size in zip(paths, sizes, strict=True)
        ]
        return join_images(self.root, numbered((), ()), images)
