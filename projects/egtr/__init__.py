"""Im et al., "EGTR: Extracting Graph from Transformer for Scene Graph Generation" (CVPR 2024)."""

from .detector import AttentionDetr
from .features import GatedFeatures
from .head import EGTRHead
from .loss import HardTripletLoss
from .model import EGTR

__all__ = ['EGTR', 'AttentionDetr', 'EGTRHead', 'GatedFeatures', 'HardTripletLoss']
