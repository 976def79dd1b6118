from .backbones import TinyBackbone, TorchvisionResNet
from .base import Detector
from .crop import CropDetector
from .layout import LayoutDetector

__all__ = ['CropDetector', 'Detector', 'LayoutDetector', 'TinyBackbone', 'TorchvisionResNet']
