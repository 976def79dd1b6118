"""Training loops, besides those of mmengine."""

from .sized import SizedTrainLoop

__all__ = ['SizedTrainLoop']
