from .adapted_detr import AdaptedDetr
from .adapted_owl import AdaptedOwl
from .adapter import MMDetDetector
from .backbones import TinyBackbone, TorchvisionResNet
from .base import Detector
from .crop import CropDetector
from .foundation import BackboneDetector
from .hub import TransformersDetector
from .layout import LayoutDetector
from .query import QueryDetector
from .two_stage import TwoStageDetector

__all__ = [
    'AdaptedDetr',
    'AdaptedOwl',
    'BackboneDetector',
    'CropDetector',
    'Detector',
    'LayoutDetector',
    'MMDetDetector',
    'QueryDetector',
    'TinyBackbone',
    'TorchvisionResNet',
    'TransformersDetector',
    'TwoStageDetector',
]
