"""Training a relational encoder without relation labels, as in SePiR."""

from .model import EncoderPretraining
from .pretrainers import BYOL, BarlowTwins, MoCo, Pretrainer, SimCLR, SimSiam
from .probe import LinearProbeHead

__all__ = [
    'BYOL',
    'BarlowTwins',
    'EncoderPretraining',
    'LinearProbeHead',
    'MoCo',
    'Pretrainer',
    'SimCLR',
    'SimSiam',
]
