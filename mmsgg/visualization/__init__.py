from .visualizer import SceneGraphVisualizer

__all__ = ['SceneGraphVisualizer']
