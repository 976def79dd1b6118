"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from mmsgg.config import load_config

from .comparison import compare
from .evaluate import evaluate
from .importing import import_checkpoint
from .plotting import plot_runs
from .run import run_test, run_training

__all__ = [
    'compare',
    'evaluate',
    'import_checkpoint',
    'load_config',
    'plot_runs',
    'run_test',
    'run_training',
]
