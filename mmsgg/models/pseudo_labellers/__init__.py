from .catm import CATM
from .policy import Evidence, ThresholdPolicy
from .pseudo_labeller import PseudoLabeller

__all__ = ['CATM', 'Evidence', 'PseudoLabeller', 'ThresholdPolicy']
