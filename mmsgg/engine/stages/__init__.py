from .base import Stage
from .chain import open_stage, run_stages
from .relabel import RelabelStage
from .train import DetectorStage, TrainStage

__all__ = ['DetectorStage', 'RelabelStage', 'Stage', 'TrainStage', 'open_stage', 'run_stages']
