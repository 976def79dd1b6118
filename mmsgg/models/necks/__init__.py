from .base import Edges, Neck
from .confidence import ConfidenceEstimator
from .gsl import GSL

__all__ = ['GSL', 'ConfidenceEstimator', 'Edges', 'Neck']
