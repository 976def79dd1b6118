from .calibrated import (
    ClassThresholds,
    ConstantThreshold,
    FrequencyWeightedThresholds,
    RisingThresholds,
    ValidationMeanThresholds,
)
from .catm import CATM
from .policy import Evidence, FixedThreshold, ThresholdPolicy
from .pseudo_labeller import PseudoLabeller
from .teacher import TeacherLabeller

__all__ = [
    'CATM',
    'ClassThresholds',
    'ConstantThreshold',
    'Evidence',
    'FixedThreshold',
    'FrequencyWeightedThresholds',
    'PseudoLabeller',
    'RisingThresholds',
    'TeacherLabeller',
    'ThresholdPolicy',
    'ValidationMeanThresholds',
]
