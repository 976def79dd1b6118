"""Scores, written once for training, testing and prediction files.

Only ``mmsgg.evaluation.metrics``, the adapter to mmengine's Runner, imports a model library.
"""

from .report import format_scores
from .scorer import Scorer

__all__ = ['Scorer', 'format_scores']
