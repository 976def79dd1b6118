"""Transforms that change only pixels."""

import numpy as np
from PIL import Image, ImageEnhance

from mmsgg.registry import TRANSFORMS

from .pipeline import Results


@TRANSFORMS.register_module()
class ColorJitter:
    """Scales brightness, contrast and saturation, each by a random factor within 1 +/- its value.

    The hue stays, because it often names the class.
    """

    def __init__(
        self, brightness: float = 0.2, contrast: float = 0.2, saturation: float = 0.2
    ) -> None:
        self.spreads = {
            ImageEnhance.Brightness: brightness,
            ImageEnhance.Contrast: contrast,
            ImageEnhance.Color: saturation,
        }

    def __call__(self, results: Results) -> Results:
        if results['img'] is None:
            return results
        image = Image.fromarray(results['img'][..., ::-1].clip(0, 255).astype(np.uint8))
        for enhancer, spread in self.spreads.items():
            image = enhancer(image).enhance(np.random.uniform(max(1 - spread, 0), 1 + spread))
        return results | {'img': np.ascontiguousarray(np.asarray(image)[..., ::-1])}
