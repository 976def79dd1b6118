"""Readers of annotation formats. Nothing here imports a model library."""

from .base import SPLITS, SceneGraphDataset
from .coco import CocoDataset, read_coco
from .open_images import OpenImagesDataset
from .sample import SampleDataset
from .visual_genome import VisualGenomeDataset

__all__ = [
    'SPLITS',
    'CocoDataset',
    'OpenImagesDataset',
    'SampleDataset',
    'SceneGraphDataset',
    'VisualGenomeDataset',
    'read_coco',
]
