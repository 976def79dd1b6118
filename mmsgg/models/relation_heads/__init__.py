from ..spec import HeadSpec
from .base import HeadOutput, RelationHead
from .bgnn import BGNNHead
from .dtrans import DTransHead
from .hetsgg import HetSGGHead
from .motif import MotifHead
from .sepir import SePiRHead
from .transformer import TransformerHead
from .vctree import VCTreeHead

__all__ = [
    'BGNNHead',
    'DTransHead',
    'HeadOutput',
    'HeadSpec',
    'HetSGGHead',
    'MotifHead',
    'RelationHead',
    'SePiRHead',
    'TransformerHead',
    'VCTreeHead',
]
