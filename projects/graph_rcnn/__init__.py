from .background_weight import BalancedBackground
from .graph_rcnn_head import GraphRCNNHead

__all__ = ['BalancedBackground', 'GraphRCNNHead']
