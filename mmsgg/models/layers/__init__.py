"""Building blocks that heads share."""

from .chains import Chains
from .highway import HighwayLSTMCell
from .object_input import ObjectInput
from .ordering import Ordering
from .pair_linear import join_roles, pair_linear
from .trees import Trees
from .word_table import PredicateTable, WordTable

__all__ = [
    'Chains',
    'HighwayLSTMCell',
    'ObjectInput',
    'Ordering',
    'PredicateTable',
    'Trees',
    'WordTable',
    'join_roles',
    'pair_linear',
]
