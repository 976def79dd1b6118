"""Pictures, plots and reports. Only ``visualizer``, mmengine's part, imports a model library."""

from typing import Any

__all__ = ['SceneGraphVisualizer']


def __getattr__(name: str) -> Any:
    if name != 'SceneGraphVisualizer':
        raise AttributeError(name)
    from .visualizer import SceneGraphVisualizer

    return SceneGraphVisualizer
