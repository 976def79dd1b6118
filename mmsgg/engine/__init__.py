from .hooks import CATMHook, CheckpointKeeperHook, PictureHook
from .loading import ResumableSampler
from .loop import SizedTrainLoop
from .optim import BFloat16OptimWrapper, PlateauLR
from .runner import SceneGraphRunner
from .stages import DetectorStage, EncoderStage, RelabelStage, Stage, TrainStage, run_stages

__all__ = [
    'BFloat16OptimWrapper',
    'CATMHook',
    'CheckpointKeeperHook',
    'DetectorStage',
    'EncoderStage',
    'PictureHook',
    'PlateauLR',
    'RelabelStage',
    'ResumableSampler',
    'SceneGraphRunner',
    'SizedTrainLoop',
    'Stage',
    'TrainStage',
    'run_stages',
]
