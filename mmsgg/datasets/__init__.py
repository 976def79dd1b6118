"""Annotation formats, splits and pipelines. Importing this package loads no model library."""

from .base import SceneGraphDataset
from .formats.coco import CocoDataset, read_coco
from .formats.gqa import GQADataset
from .formats.image_folder import ImageFolderDataset
from .formats.label_studio import LabelStudioDataset
from .formats.open_images import OpenImagesDataset
from .formats.open_images_csv import OpenImagesCSVDataset
from .formats.psg import PSGDataset
from .formats.visual_genome import VisualGenomeDataset
from .formats.visual_genome_raw import RawVisualGenomeDataset
from .formats.vrd import VRDDataset
from .joined import JoinedDataset
from .split_dataset import SplitDataset
from .splits import SPLITS
from .synthetic.sample import SampleDataset

__all__ = [
    'SPLITS',
    'CocoDataset',
    'GQADataset',
    'ImageFolderDataset',
    'JoinedDataset',
    'LabelStudioDataset',
    'OpenImagesCSVDataset',
    'OpenImagesDataset',
    'PSGDataset',
    'RawVisualGenomeDataset',
    'SampleDataset',
    'SceneGraphDataset',
    'SplitDataset',
    'VRDDataset',
    'VisualGenomeDataset',
    'read_coco',
]
