"""Readers of annotation formats. Nothing here imports a model library."""

from .base import SPLITS, SceneGraphDataset
from .coco import CocoDataset, read_coco
from .image_folder import ImageFolderDataset
from .open_images import OpenImagesDataset
from .sample import SampleDataset
from .visual_genome import VisualGenomeDataset

__all__ = [
    'SPLITS',
    'CocoDataset',
    'ImageFolderDataset',
    'OpenImagesDataset',
    'SampleDataset',
    'SceneGraphDataset',
    'VisualGenomeDataset',
    'read_coco',
]
