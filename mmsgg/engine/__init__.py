"""The training engine: hooks, loops and optimisers for mmengine's Runner, and the stages."""

from mmsgg.datasets.samplers import ResumableSampler

from .hooks import CATMHook, CheckpointKeeperHook, DataHook, PictureHook, WeightsHook
from .loops import SizedTrainLoop
from .optim import BFloat16OptimWrapper, ByModuleConstructor, PlateauLR
from .stages import DetectorStage, EncoderStage, RelabelStage, Stage, TrainStage, run_stages

__all__ = [
    'BFloat16OptimWrapper',
    'ByModuleConstructor',
    'CATMHook',
    'CheckpointKeeperHook',
    'DataHook',
    'DetectorStage',
    'EncoderStage',
    'PictureHook',
    'PlateauLR',
    'RelabelStage',
    'ResumableSampler',
    'SizedTrainLoop',
    'Stage',
    'TrainStage',
    'WeightsHook',
    'run_stages',
]
