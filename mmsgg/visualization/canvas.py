"""Shapes and text at pixel positions, straight on matplotlib's renderer.

A figure with an artist for each label would take several times as long.
"""

from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

# For the scripts that matplotlib's own font lacks; whichever are installed.
MORE_FONTS = (
    'Noto Sans',
    'Droid Sans Fallback',
    'WenQuanYi',
    'PingFang',
    'Microsoft YaHei',
    'Arial Unicode',
)
DPI = 100
# Red, green and blue, from 0 to 1.
Colour = tuple[float, float, float]


class Canvas:
    """A white picture of ``size`` (width, height). Labels lie above all else.

    Positions are pixels from the top left, boxes are x1, y1, x2, y2, and font sizes are points.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self._renderer = RendererAgg(*size, DPI)
        self._flip = Affine2D().scale(1, -1).translate(0, size[1])
        self._buffer = np.asarray(self._renderer.buffer_rgba())
        self._buffer[:] = 255
        self._labels: list[tuple[np.ndarray, str, float, Colour, Colour]] = []
        self._widths: dict[tuple[str, float], float] = {}

    def measure(self, text: str, points: float) -> np.ndarray:
        """Return the width and height of a label with this text."""
        return np.array([self._width(text, points) + 0.6 * points, 1.75 * points])

    def paste(self, image: Image.Image, left: int, top: int) -> None:
        """Copy an RGB image that fits into the picture."""
        self._buffer[top : top + image.height, left : left + image.width, :3] = np.asarray(image)

    def rectangle(self, box: np.ndarray, colour: Colour, filled: bool) -> None:
        """Draw a box's area or its outline."""
        corners = box[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(5, 2)
        self._draw(Path(corners, closed=True), colour, 0 if filled else 1.5, filled)

    def line(self, places: np.ndarray, colour: Colour, head: float = 0) -> None:
        """Join the (n, 2) places, and end in an arrowhead that is ``head`` pixels long."""
        self._draw(Path(places), colour, 1.1, False)
        if head and (length := np.hypot(*(step := places[-1] - places[-2]))):
            along = head * step / length
            base, across = places[-1] - along, 0.45 * along[::-1] * (1, -1)
            self._draw(Path([places[-1], base + across, base - across]), colour, 0, True)

    def text(
        self,
        place: tuple[float, float],
        text: str,
        points: float,
        colour: Colour,
        centred: bool = True,
    ) -> None:
        """Write one line, whose centre or else the middle of whose left end is at ``place``."""
        x = place[0] - centred * self._width(text, points) / 2
        y = place[1] + 0.45 * points
        self._renderer.draw_text(self._pen(colour, 0), x, y, text, _font(points), 0)

    def label(self, box: np.ndarray, text: str, points: float, ink: Colour, fill: Colour) -> None:
        """Write text on a filled box."""
        self._labels.append((box, text, points, ink, fill))

    def pixels(self) -> np.ndarray:
        """Return the (H, W, 3) uint8 RGB picture."""
        for box, text, points, ink, fill in self._labels:
            self.rectangle(box, fill, filled=True)
            self.text(tuple((box[:2] + box[2:]) / 2), text, points, ink)
        return self._buffer[..., :3].copy()

    def _width(self, text: str, points: float) -> float:
        if (text, points) not in self._widths:
            extent = self._renderer.get_text_width_height_descent(text, _font(points), False)
            self._widths[text, points] = extent[0]
        return self._widths[text, points]

    def _pen(self, colour: Colour, width: float) -> GraphicsContextBase:
        pen = self._renderer.new_gc()
        pen.set_foreground(colour)
        pen.set_linewidth(width)
        return pen

    def _draw(self, path: Path, colour: Colour, width: float, filled: bool) -> None:
        pen = self._pen(colour, width)
        self._renderer.draw_path(pen, path, self._flip, colour if filled else None)


@cache
def _families() -> list[str]:
    more = sorted(name for name in font_manager.get_font_names() if name.startswith(MORE_FONTS))
    return ['DejaVu Sans', *more]


def _font(points: float) -> font_manager.FontProperties:
    # matplotlib looks up the fonts anew for each size, so sizes are rounded down to halves.
    return font_manager.FontProperties(family=_families(), size=max(points // 0.5 / 2, 1))
