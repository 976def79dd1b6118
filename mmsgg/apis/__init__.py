"""What the tools do, as functions. Model libraries are imported only by those that need them."""

from mmsgg.config import load_config
from mmsgg.inference import draw_result, to_networkx
from mmsgg.utils.lazy import lazy_exports

from .comparison import compare
from .evaluate import evaluate
from .importing import import_checkpoint
from .inspection import browse_dataset, describe_dataset
from .plotting import plot_runs
from .run import run_training
from .scoring import run_test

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
__getattr__ = lazy_exports(
    __name__,
    SceneGraphInferencer='mmsgg.inference',
    export_onnx='mmsgg.inference',
    benchmark='.benchmarking',
)
