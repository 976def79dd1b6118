from ..spec import HeadSpec
from .base import HeadOutput, RelationHead
from .bgnn import BGNNHead
from .hetsgg import HetSGGHead
from .motif import MotifHead
from .vctree import VCTreeHead

__all__ = [
    'BGNNHead',
    'HeadOutput',
    'HeadSpec',
    'HetSGGHead',
    'MotifHead',
    'RelationHead',
    'VCTreeHead',
]
