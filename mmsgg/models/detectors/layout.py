from mmsgg.registry import MODELS

from .base import Detector


@MODELS.register_module()
class LayoutDetector(Detector):
    """No pixels: the model sees boxes and labels alone, and needs no image files."""

    tasks = ('predcls',)

    def __init__(self) -> None:
        super().__init__()
        self.channels = {}
