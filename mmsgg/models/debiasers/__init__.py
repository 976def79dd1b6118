from .base import Debiaser
from .basgg import SemanticAdjustment, Undersampling
from .confidence import LearnedConfidence
from .dlfe import DLFE
from .ietrans import IETrans
from .logit_adjustment import LogitAdjustment
from .nice import NICEMissing, NICENoisy
from .pcpl import PCPL
from .recall_balance import RecallBalance
from .relabeller import Relabeller
from .resampling import BiLevelResampling
from .reweighting import Reweighting
from .rtpb import RTPB
from .tde import TDE

__all__ = [
    'DLFE',
    'PCPL',
    'RTPB',
    'TDE',
    'BiLevelResampling',
    'Debiaser',
    'IETrans',
    'LearnedConfidence',
    'LogitAdjustment',
    'NICEMissing',
    'NICENoisy',
    'RecallBalance',
    'Relabeller',
    'Reweighting',
    'SemanticAdjustment',
    'Undersampling',
]
