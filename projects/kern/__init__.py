from .kern_head import KERNHead
from .object_graph import CooccurrenceHook

__all__ = ['CooccurrenceHook', 'KERNHead']
