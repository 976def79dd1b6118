"""The data that parts exchange. ``mmsgg.structures.batch`` holds the torch side."""

from .graph import Sample, SceneGraph
from .graph_set import GraphSet
from .statistics import Statistics
from .vocabulary import Vocabulary

__all__ = ['GraphSet', 'Sample', 'SceneGraph', 'Statistics', 'Vocabulary']
