"""Pictures, plots and reports. Only ``visualizer``, mmengine's part, imports a model library."""

from mmsgg.utils.lazy import lazy_exports

__all__ = ['SceneGraphVisualizer']
__getattr__ = lazy_exports(__name__, SceneGraphVisualizer='.visualizer')
