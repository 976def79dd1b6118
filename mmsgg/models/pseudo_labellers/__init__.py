from .calibrated import (
    ClassThresholds,
    ConstantThreshold,
    FrequencyWeightedThresholds,
    RisingThresholds,
    ValidationMeanThresholds,
)
from .catm import CATM
from .policy import Evidence, ThresholdPolicy
from .pseudo_labeller import PseudoLabeller

__all__ = [
    'CATM',
    'ClassThresholds',
    'ConstantThreshold',
    'Evidence',
    'FrequencyWeightedThresholds',
    'PseudoLabeller',
    'RisingThresholds',
    'ThresholdPolicy',
    'ValidationMeanThresholds',
]
