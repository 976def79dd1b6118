"""Where the labels and arrows of a picture go. All is in pixels; boxes are x1, y1, x2, y2."""

from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np

Area = tuple[float, float, float, float]
# Labels are wide, so a step sideways counts for less than one up or down.
STRETCH = np.array([1.8, 1])
# The distance between the places that are tried for a label, in pixels.
GRID = 4


class LabelPlacer:
    """Places labels in an area, one after another, so that none covers an earlier one."""

    def __init__(self, area: Area) -> None:
        self._area = np.array(area, float)
        self._taken = np.empty((0, 4))

    def place(self, extent: np.ndarray, wanted: np.ndarray, gap: float) -> np.ndarray:
        """Return the box of a label at the first wanted place that is free, or near the first.

        Args:
            extent: The label's width and height.
            wanted: Shape (k, 2): centres, the best first.
            gap: The distance to keep from other labels, where there is room for it.
        """
        low, high = self._area[:2] + extent / 2, self._area[2:] - extent / 2
        wanted = wanted.clip(low, high)
        free = self._is_free(wanted[:, 0], wanted[:, 1], extent / 2 + gap).diagonal()
        centre = wanted[free.argmax()]
        if not free.any():
            xs, ys = (np.arange(a, max(a, b) + 0.01, GRID) for a, b in zip(low, high, strict=True))
            distances = np.hypot((xs[:, None] - centre[0]) / STRETCH[0], ys - centre[1])
            for margin in (gap, 0):
                if (mask := self._is_free(xs, ys, extent / 2 + margin)).any():
                    column, row = divmod(np.where(mask, distances, np.inf).argmin(), len(ys))
                    centre = np.array([xs[column], ys[row]])
                    break
        box = np.concatenate([centre - extent / 2, centre + extent / 2])
        self._taken = np.vstack([self._taken, box])
        return box

    def _is_free(self, xs: np.ndarray, ys: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Return (len(xs), len(ys)): whether no label lies within ``reach`` of each centre."""
        start, end = self._taken[:, :2] - reach, self._taken[:, 2:] + reach
        across = (xs[:, None] > start[:, 0]) & (xs[:, None] < end[:, 0])
        down = (ys[:, None] > start[:, 1]) & (ys[:, None] < end[:, 1])
        return across.astype(np.float32) @ down.T.astype(np.float32) == 0


def graph_layout(count: int, links: Sequence[tuple[int, int]], area: Area) -> np.ndarray:
    """Return (count, 2) places for the nodes. Each connected part gets a share of the area."""
    graph = nx.empty_graph(count)
    graph.add_edges_from(links)
    parts = sorted((sorted(part) for part in nx.connected_components(graph)), key=len, reverse=True)
    places = np.zeros((count, 2))
    for part, cell in _share_area(parts, np.array(area, float)):
        points = _stress_layout(nx.floyd_warshall_numpy(graph.subgraph(part), part))
        sides = cell[2:] - cell[:2]
        room = sides - np.minimum((90, 40), 0.4 * sides)
        if room[0] / STRETCH[0] < room[1]:
            points = points[:, ::-1]
        # A straight chain stays straight, and a link is at most so many pixels long.
        scale = np.minimum(room / np.ptp(points, axis=0).clip(min=0.5), 85 * STRETCH)
        middle = (points.min(0) + points.max(0)) / 2
        places[part] = (cell[:2] + cell[2:]) / 2 + (points - middle) * scale
    return places


def curve_between(start: np.ndarray, through: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return (n, 2) points from the box ``start`` through a label's box to the edge of ``end``."""
    a, b, c = ((box[:2] + box[2:]) / 2 for box in (start, through, end))
    before, after = np.hypot(*(b - a)), np.hypot(*(c - b))
    # Two parabolas that meet in the label, heading the same way.
    heading = 0.25 * ((b - a) / max(before, 1) + (c - b) / max(after, 1))
    t = np.linspace(0, 1, 60, endpoint=False)[:, None]
    halves = (a, b - before * heading, b), (b, b + after * heading, c)
    points = np.vstack([(1 - t) ** 2 * p + 2 * t * (1 - t) * q + t**2 * r for p, q, r in halves])
    outside = np.flatnonzero(((points < end[:2] - 1) | (points > end[2:] + 1)).any(1))
    return points[: outside.max(initial=1) + 1]


def _share_area(parts: list[list[int]], cell: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Cut the cell in two, again and again, in proportion to the parts' sizes."""
    if len(parts) == 1:
        yield parts[0], cell
        return
    shares = np.cumsum([len(part) for part in parts]) / sum(map(len, parts))
    cut = int(np.abs(shares[:-1] - 0.5).argmin())
    axis = ((cell[2:] - cell[:2]) / (1.2, 1)).argmax()
    first, second = cell.copy(), cell.copy()
    first[axis + 2] = second[axis] = cell[axis] + shares[cut] * (cell[axis + 2] - cell[axis])
    yield from _share_area(parts[: cut + 1], first)
    yield from _share_area(parts[cut + 1 :], second)


def _stress_layout(steps: np.ndarray) -> np.ndarray:
    """Return (n, 2) points, widest along x, whose distances follow the (n, n) path lengths.

    This is stress majorization (Gansner, Koren and North, 2004), begun from classical scaling.
    """
    centring = np.eye(len(steps)) - 1 / len(steps)
    values, vectors = np.linalg.eigh(-centring @ steps**2 @ centring / 2)
    points = vectors[:, -2:] * np.sqrt(values[-2:].clip(min=0))
    # Noise parts the nodes that have the same neighbours.
    points = points + np.random.default_rng(0).normal(0, 0.05, (len(steps), 2))
    weights = (steps > 0) / steps.clip(min=1) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, hermitian=True, rtol=1e-9)
    for _ in range(120):
        x, y = points.T
        pulls = weights * steps / np.hypot(x[:, None] - x, y[:, None] - y).clip(min=1e-6)
        points = inverse @ (pulls.sum(1)[:, None] * points - pulls @ points)
    return points @ np.linalg.svd(points, full_matrices=False)[2].T
