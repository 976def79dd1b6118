"""The hooks through which mmengine's Runner trains and tests a scene graph model."""

from .catm import CATMHook
from .checkpoints import CheckpointKeeperHook
from .data import DataHook
from .pictures import PictureHook
from .recovery import RecoveryHook
from .training_step import TrainingStepHook
from .weights import WeightsHook

__all__ = [
    'CATMHook',
    'CheckpointKeeperHook',
    'DataHook',
    'PictureHook',
    'RecoveryHook',
    'TrainingStepHook',
    'WeightsHook',
]
