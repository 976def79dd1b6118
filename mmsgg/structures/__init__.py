"""The data that parts exchange. ``mmsgg.structures.batch`` holds the torch side."""

from .graph import Sample, SceneGraph
from .graph_set import GraphSet
from .image_keys import ImageKeys
from .statistics import Statistics
from .vocabulary import Vocabulary

__all__ = ['GraphSet', 'ImageKeys', 'Sample', 'SceneGraph', 'Statistics', 'Vocabulary']
