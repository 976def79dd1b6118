from .adapted_detr import AdaptedDetr
from .adapter import MMDetDetector
from .backbones import TinyBackbone, TorchvisionResNet
from .base import Detector
from .crop import CropDetector
from .hub import TransformersDetector
from .layout import LayoutDetector
from .query import QueryDetector
from .two_stage import TwoStageDetector

__all__ = [
    'AdaptedDetr',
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
