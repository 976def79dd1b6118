"""From a model file and images to plain data. Nothing here imports the training engine."""

from mmsgg.utils.lazy import lazy_exports

from .results import draw_result, to_networkx

__all__ = ['SceneGraphInferencer', 'draw_result', 'export_onnx', 'to_networkx']
__getattr__ = lazy_exports(__name__, SceneGraphInferencer='.inferencer', export_onnx='.export')
