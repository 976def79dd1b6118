from .base import Stage
from .chain import open_stage, run_stages
from .pretrain import EncoderStage
from .relabel import RelabelStage
from .train import DetectorStage, TrainStage
from .tune import TuneStage

__all__ = [
    'DetectorStage',
    'EncoderStage',
    'RelabelStage',
    'Stage',
    'TrainStage',
    'TuneStage',
    'open_stage',
    'run_stages',
]
