"""Why a model misses what it misses, and whether two models differ. No model library is needed."""

from .bootstrap import Difference, paired_bootstrap
from .files import read_analysis, read_outcomes

__all__ = ['Difference', 'paired_bootstrap', 'read_analysis', 'read_outcomes']
