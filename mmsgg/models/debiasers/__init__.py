"""Methods against the long tail of the predicates, each written once for all heads."""

from .base import (
    DataDebiaser,
    Debiaser,
    LossDebiaser,
    PredictionDebiaser,
    ScoredPairs,
    TrainingPairs,
)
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
    'DataDebiaser',
    'Debiaser',
    'IETrans',
    'LearnedConfidence',
    'LogitAdjustment',
    'LossDebiaser',
    'NICEMissing',
    'NICENoisy',
    'PredictionDebiaser',
    'RecallBalance',
    'Relabeller',
    'Reweighting',
    'ScoredPairs',
    'SemanticAdjustment',
    'TrainingPairs',
    'Undersampling',
]
