"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmsgg.config import load_config

from .comparison import compare
from .evaluate import evaluate
from .importing import import_checkpoint
from .inspection import browse_dataset, describe_dataset
from .plotting import plot_runs
from .results import draw_result, to_networkx
from .run import run_training
from .scoring import run_test

if TYPE_CHECKING:
    from .benchmarking import benchmark
    from .exporting import export_onnx
    from .inferencer import SceneGraphInferencer

LAZY = {
    'SceneGraphInferencer': 'inferencer',
    'benchmark': 'benchmarking',
    'export_onnx': 'exporting',
}

__all__ = [
    'SceneGraphInferencer',
    'benchmark',
    'browse_dataset',
    'compare',
    'describe_dataset',
    'draw_result',
    'evaluate',
    'export_onnx',
    'import_checkpoint',
    'load_config',
    'plot_runs',
    'run_test',
    'run_training',
    'to_networkx',
]


def __getattr__(name: str) -> Any:
    if name not in LAZY:
        raise AttributeError(name)
    return getattr(import_module(f'.{LAZY[name]}', __name__), name)
