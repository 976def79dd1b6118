"""Readers of annotation formats. Nothing here imports a model library."""

from .base import SceneGraphDataset
from .coco import CocoDataset, read_coco
from .gqa import GQADataset
from .image_folder import ImageFolderDataset
from .open_images import OpenImagesDataset
from .psg import PSGDataset
from .sample import SampleDataset
from .splits import SPLITS
from .visual_genome import VisualGenomeDataset
from .vrd import VRDDataset

__all__ = [
    'SPLITS',
    'CocoDataset',
    'GQADataset',
    'ImageFolderDataset',
    'OpenImagesDataset',
    'PSGDataset',
    'SampleDataset',
    'SceneGraphDataset',
    'VRDDataset',
    'VisualGenomeDataset',
    'read_coco',
]
