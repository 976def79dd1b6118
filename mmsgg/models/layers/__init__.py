"""Building blocks that heads share."""

from .chains import Chains
from .highway import HighwayLSTMCell
from .object_input import ObjectInput
from .word_table import WordTable

__all__ = ['Chains', 'HighwayLSTMCell', 'ObjectInput', 'WordTable']
