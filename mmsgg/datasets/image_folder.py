import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError

from .base import SceneGraphDataset

SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')


@DATASETS.register_module()
class ImageFolderDataset(SceneGraphDataset):
    """Every image in a folder and below it, upright by its EXIF, with no annotations at all."""

    def read(self, split: str) -> GraphSet:
        if split != 'train':
            raise InputError(f'{self.root} is a plain folder of images: it has no {split} split.')
        if not self.root.is_dir():
            raise InputError(f'The image folder {self.root} does not exist.')
        found = (path for path in self.root.rglob('*') if path.suffix.lower() in SUFFIXES)
        names = sorted(path.relative_to(self.root) for path in found if path.is_file())
        # Hidden files, such as the ._ twins that macOS leaves, are no images.
        names = [name for name in names if not any(part.startswith('.') for part in name.parts)]
        paths = np.array([str(self.root / name) for name in names], dtype=str)
        headers, offsets = self.headers(paths), np.zeros(len(paths) + 1, dtype=np.int64)
        return GraphSet(
            source=str(self.root),
            vocabulary=Vocabulary((), (), (), ()),
            image_ids=np.array([name.as_posix() for name in names], dtype=str),
            paths=paths,
            sizes=np.where(headers[:, 2:], headers[:, 1::-1], headers[:, :2]),
            boxes=np.empty((0, 4), np.float32),
            labels=np.empty(0, np.int64),
            box_offsets=offsets,
            relations=np.empty((0, 3), np.int64),
            relation_offsets=offsets,
        )
