"""Stages: the steps of a run, each in a folder of its own."""

from .base import Stage
from .chain import check_stages, is_scored, open_stage, run_stages
from .compiling import compile_stage
from .pretrain import EncoderStage
from .publish import PublishStage
from .relabel import RelabelStage
from .self_train import SelfTrainStage
from .train import DetectorStage, TrainStage
from .tune import TuneStage

__all__ = [
    'DetectorStage',
    'EncoderStage',
    'PublishStage',
    'RelabelStage',
    'SelfTrainStage',
    'Stage',
    'TrainStage',
    'TuneStage',
    'check_stages',
    'compile_stage',
    'is_scored',
    'open_stage',
    'run_stages',
]
