"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from mmsgg.config import load_config

from .comparison import compare
from .evaluate import evaluate
from .importing import import_checkpoint
from .run import run_test, run_training

__all__ = ['compare', 'evaluate', 'import_checkpoint', 'load_config', 'run_test', 'run_training']
