from .base import HeadOutput, HeadSpec, RelationHead
from .motif import MotifHead

__all__ = ['HeadOutput', 'HeadSpec', 'MotifHead', 'RelationHead']
