from .class_balance import ClassBalancedWeights
from .gbnet_head import GBNetHead

__all__ = ['ClassBalancedWeights', 'GBNetHead']
