from .base import FeatureExtractor, Features
from .compact import CompactFeatures

__all__ = ['CompactFeatures', 'FeatureExtractor', 'Features']
