"""Line charts as coordinates, which the report's template turns into SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

# The plotting area within a view box of 480 x 240.
LEFT, RIGHT, TOP, BOTTOM = 52, 462, 10, 204
Series = Mapping[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Chart:
    """A line chart in SVG coordinates.

    ``lines`` maps a name to its points; a tick is a coordinate and its label.
    """

    title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    x_label: str


def line_chart(title: str, series: Series, x_label: str = 'step') -> Chart | None:
    """Fit (x, y) points to axes that include 0. Return None if there are no points."""
    points = {name: np.array(own, float) for name, own in series.items() if own}
    if not points:
        return None
    every = np.concatenate([np.zeros((1, 2)), *points.values()])
    x, y = (
        np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(own.min(), own.max() or 1))
        for own in every.T
    )

    def across(values: np.ndarray) -> list[float]:
        return np.interp(values, x[[0, -1]], [LEFT, RIGHT]).round(1).tolist()

    def up(values: np.ndarray) -> list[float]:
        return np.interp(values, y[[0, -1]], [BOTTOM, TOP]).round(1).tolist()

    return Chart(
        title,
        {
            name: list(zip(across(own[:, 0]), up(own[:, 1]), strict=True))
            for name, own in points.items()
        },
        list(zip(across(x), map('{:,.7g}'.format, x), strict=True)),
        list(zip(up(y), map('{:,.7g}'.format, y), strict=True)),
        x_label,
    )
