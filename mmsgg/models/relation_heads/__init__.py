from ..spec import HeadSpec
from .base import HeadOutput, RelationHead
from .bgnn import BGNNHead
from .dtrans import DTransHead
from .frequency import FrequencyHead
from .hetsgg import HetSGGHead
from .imported import ImportedBGNNHead, ImportedCausalHead, ImportedVCTreeHead
from .lite import LiteHead
from .motif import MotifHead
from .open_vocabulary import OpenVocabHead
from .penet import PENetHead
from .sepir import SePiRHead
from .transformer import TransformerHead
from .vctree import VCTreeHead

__all__ = [
    'BGNNHead',
    'DTransHead',
    'FrequencyHead',
    'HeadOutput',
    'HeadSpec',
    'HetSGGHead',
    'ImportedBGNNHead',
    'ImportedCausalHead',
    'ImportedVCTreeHead',
    'LiteHead',
    'MotifHead',
    'OpenVocabHead',
    'PENetHead',
    'RelationHead',
    'SePiRHead',
    'TransformerHead',
    'VCTreeHead',
]
