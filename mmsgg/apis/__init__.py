"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from typing import TYPE_CHECKING, Any

from mmsgg.config import load_config

from .comparison import compare
from .evaluate import evaluate
from .importing import import_checkpoint
from .inspection import browse_dataset, describe_dataset
from .plotting import plot_runs
from .results import draw_result, to_networkx
from .run import run_test, run_training

if TYPE_CHECKING:
    from .inferencer import SceneGraphInferencer

__all__ = [
    'SceneGraphInferencer',
    'browse_dataset',
    'compare',
    'describe_dataset',
    'draw_result',
    'evaluate',
    'import_checkpoint',
    'load_config',
    'plot_runs',
    'run_test',
    'run_training',
    'to_networkx',
]


def __getattr__(name: str) -> Any:
    if name != 'SceneGraphInferencer':
        raise AttributeError(name)
    from .inferencer import SceneGraphInferencer

    return SceneGraphInferencer
