"""Transforms of an image and its boxes. ``Pipeline`` keeps the relations right."""

from .colour import ColorJitter
from .geometry import RandomCrop, RandomFlip, Resize
from .pipeline import Pipeline, keep_boxes

__all__ = ['ColorJitter', 'Pipeline', 'RandomCrop', 'RandomFlip', 'Resize', 'keep_boxes']
