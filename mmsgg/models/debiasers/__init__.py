from .base import Debiaser
from .ietrans import IETrans
from .resampling import BiLevelResampling
from .reweighting import Reweighting

__all__ = ['BiLevelResampling', 'Debiaser', 'IETrans', 'Reweighting']
