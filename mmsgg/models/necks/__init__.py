from .base import Edges, Graph, Neck
from .confidence import ConfidenceEstimator
from .gsl import GSL

__all__ = ['GSL', 'ConfidenceEstimator', 'Edges', 'Graph', 'Neck']
