from .base import FeatureExtractor, Features
from .compact import CompactFeatures
from .frozen import FrozenFeatures
from .full import FullFeatures

__all__ = ['CompactFeatures', 'FeatureExtractor', 'Features', 'FrozenFeatures', 'FullFeatures']
