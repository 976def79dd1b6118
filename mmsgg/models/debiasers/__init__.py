from .base import Debiaser
from .ietrans import IETrans
from .resampling import BiLevelResampling
from .reweighting import Reweighting
from .rtpb import RTPB

__all__ = ['RTPB', 'BiLevelResampling', 'Debiaser', 'IETrans', 'Reweighting']
