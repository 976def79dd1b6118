from .acbs import ACBS
from .dt2_head import DT2Head

__all__ = ['ACBS', 'DT2Head']
