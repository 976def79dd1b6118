from .base import FeatureExtractor, Features
from .compact import CompactFeatures
from .full import FullFeatures

__all__ = ['CompactFeatures', 'FeatureExtractor', 'Features', 'FullFeatures']
