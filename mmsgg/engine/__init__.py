from .hooks import CATMHook, CheckpointKeeperHook, PictureHook
from .loading import ResumableSampler
from .loop import SizedTrainLoop
from .optim import BFloat16OptimWrapper
from .runner import SceneGraphRunner
from .stages import Stage, TrainStage, run_stages

__all__ = [
    'BFloat16OptimWrapper',
    'CATMHook',
    'CheckpointKeeperHook',
    'PictureHook',
    'ResumableSampler',
    'SceneGraphRunner',
    'SizedTrainLoop',
    'Stage',
    'TrainStage',
    'run_stages',
]
