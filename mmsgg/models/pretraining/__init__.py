"""Training a relational encoder without relation labels, as in SePiR."""

from .model import EncoderPretraining
from .pretrainers import BYOL, BarlowTwins, MoCo, Pretrainer, SimCLR, SimSiam

__all__ = ['BYOL', 'BarlowTwins', 'EncoderPretraining', 'MoCo', 'Pretrainer', 'SimCLR', 'SimSiam']
