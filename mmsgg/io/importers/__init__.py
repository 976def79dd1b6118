"""Reading the checkpoints of other code bases."""

from .maskrcnn_benchmark import convert
from .pickles import read_weights

__all__ = ['convert', 'read_weights']
