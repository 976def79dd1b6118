"""Readers of annotation formats. Nothing here imports a model library."""

from .base import SPLITS, SceneGraphDataset
from .coco import CocoDataset, read_coco
from .sample import SampleDataset
from .visual_genome import VisualGenomeDataset

__all__ = [
    'SPLITS',
    'CocoDataset',
    'SampleDataset',
    'SceneGraphDataset',
    'VisualGenomeDataset',
    'read_coco',
]
