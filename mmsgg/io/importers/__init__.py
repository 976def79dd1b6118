"""Reading the checkpoints of other code bases."""

from .maskrcnn_benchmark import convert
from .pickles import read_weights
from .predictors import Predictor, find_predictor
from .renaming import Weights

__all__ = ['Predictor', 'Weights', 'convert', 'find_predictor', 'read_weights']
