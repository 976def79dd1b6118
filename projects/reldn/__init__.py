from .contrastive_losses import GraphicalContrastiveLosses
from .reldn_head import RelDNHead

__all__ = ['GraphicalContrastiveLosses', 'RelDNHead']
