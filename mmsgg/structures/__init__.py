"""The data that parts exchange. Only ``Batch`` and ``SceneGraphDataSample`` import torch."""

from mmsgg.utils.lazy import lazy_exports

from .dataset_meta import DatasetMeta
from .graph import Sample, SceneGraph
from .graph_set import GraphSet
from .image_keys import ImageKeys
from .statistics import Statistics
from .vocabulary import Vocabulary

__all__ = [
    'Batch',
    'DatasetMeta',
    'GraphSet',
    'ImageKeys',
    'Sample',
    'SceneGraph',
    'SceneGraphDataSample',
    'Statistics',
    'Vocabulary',
]
__getattr__ = lazy_exports(__name__, Batch='.batch', SceneGraphDataSample='.data_sample')
