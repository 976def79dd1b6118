"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from mmsgg.config import load_config

from .evaluate import evaluate
from .run import run_test, run_training

__all__ = ['evaluate', 'load_config', 'run_test', 'run_training']
