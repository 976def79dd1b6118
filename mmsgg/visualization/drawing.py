"""A scene graph beside its image. matplotlib alone draws it; no display is needed."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import networkx as nx
import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox
from PIL import Image

from mmsgg.structures import SceneGraph, Vocabulary
from mmsgg.utils import InputError, atomic_write
from mmsgg.utils.image_files import DRAWING_SIZE, DRAWING_SUFFIX, is_drawing
from mmsgg.utils.records import Id

MAX_NODES, MAX_LISTED = 24, 9
# For the scripts that matplotlib's own font lacks; whichever are installed.
MORE_FONTS = (
    'Noto Sans',
    'Droid Sans Fallback',
    'WenQuanYi',
    'PingFang',
    'Microsoft YaHei',
    'Arial Unicode',
)
# Name and RGB colour, by object index.
Nodes = dict[int, tuple[str, Any]]


def draw_graph(
    image: Image.Image | None,
    size: tuple[int, int],
    graph: SceneGraph,
    vocabulary: Vocabulary,
    scored: bool = True,
) -> np.ndarray:
    """Return an (H, W, 3) RGB picture: boxes left, nodes and edges right, triplets below.

    The relations are drawn in their order, as far as 24 objects reach. A graph without any shows
    its eight surest objects.

    Args:
        image: Without one, the boxes lie on a blank canvas of ``size`` (width, height).
        scored: Write each triplet's score beside it.
    """
    ends = graph.relations[:, :2].ravel().tolist()
    shown = (
        list(dict.fromkeys(ends))[:MAX_NODES]
        or np.argsort(-graph.scores, kind='stable')[:8].tolist()
    )
    nodes = _name_nodes(shown, graph, vocabulary)
    edges: dict[tuple[int, int], dict[str, float]] = {}
    for (s, o, p), score in zip(graph.relations.tolist(), graph.relation_scores, strict=True):
        if s != o and s in nodes and o in nodes:
            edges.setdefault((s, o), {}).setdefault(vocabulary.predicates[p], score)

    figure = Figure(figsize=(DRAWING_SIZE[0] / 100, DRAWING_SIZE[1] / 100), dpi=100)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        _draw_boxes(
            _Labels(figure.add_axes((0.01, 0.16, 0.47, 0.8))), image, size, graph.boxes, nodes
        )
        _list_triplets(figure, nodes, edges, scored)
        _draw_edges(_Labels(figure.add_axes((0.5, 0.16, 0.5, 0.84))), nodes, edges)
        canvas.draw()
    if any('missing from font' in str(warning.message) for warning in caught):
        _warn_of_glyphs()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def save_picture(picture: np.ndarray, folder: Path, image_id: Id) -> Path:
    """Write ``<image id>_graph.png``, with what a file name cannot hold percent-encoded."""
    name = ''.join(
        c if c.isalnum() else quote(c, safe='', errors='surrogateescape') for c in str(image_id)
    )
    if (path := folder / f'{name}{DRAWING_SUFFIX}').exists() and not is_drawing(path):
        raise InputError(f'{path} was not drawn by mmsgg, so it is not overwritten.')
    with atomic_write(path) as file:
        Image.fromarray(picture).save(file, 'PNG')
    return path


@cache
def _warn_of_glyphs() -> None:
    logging.getLogger('mmsgg').warning(
        'No installed font has all the letters of these names, so pictures show boxes for some. '
        "Install one, such as Noto Sans CJK, and delete matplotlib's font cache."
    )


@cache
def _text_style() -> dict[str, Any]:
    more = sorted(name for name in font_manager.get_font_names() if name.startswith(MORE_FONTS))
    return dict(fontfamily=['DejaVu Sans', *more], parse_math=False)


def _name_nodes(objects: list[int], graph: SceneGraph, vocabulary: Vocabulary) -> Nodes:
    names = [vocabulary.classes[graph.labels[index]] for index in objects]
    seen: Counter[str] = Counter()
    nodes = {}
    for place, (index, name) in enumerate(zip(objects, names, strict=True)):
        seen[name] += 1
        colour = colormaps['tab10'](place % 10)
        nodes[index] = (f'{name} {seen[name]}' if names.count(name) > 1 else name, colour)
    return nodes


class _Labels:
    """Puts each label at the first of its possible places where it covers no earlier one."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.taken: list[Bbox] = []
        axes.set_axis_off()

    def add(self, places: Iterable[Any], text: str, fill: Any, **style: Any) -> Any:
        """Draw ``text`` at the first of ``places`` with the fewest overlaps; return the artist."""
        style = {'color': 'white', 'ha': 'center', 'va': 'center', **_text_style(), **style}
        box = dict(boxstyle='round,pad=0.2', facecolor=fill, edgecolor='none')
        label = self.axes.text(0, 0, text, bbox=box, **style)
        tried: list[tuple[int, int, Any, Bbox]] = []
        for place in places:
            label.set_position(place)
            extent = label.get_window_extent().padded(3)
            tried.append((extent.count_overlaps(self.taken), len(tried), place, extent))
            if not tried[-1][0]:
                break
        *_, place, extent = min(tried)
        label.set_position(place)
        self.taken.append(extent)
        return label


def _draw_boxes(
    labels: _Labels,
    image: Image.Image | None,
    size: tuple[int, int],
    boxes: np.ndarray,
    nodes: Nodes,
) -> None:
    if image is not None:
        image = image.reduce(max(max(image.size) // 1200, 1))
    labels.axes.imshow(np.full((1, 1, 3), 0.94) if image is None else image, extent=(0, *size, 0))
    labels.axes.apply_aspect()
    for index, (name, colour) in nodes.items():
        x1, y1, x2, y2 = boxes[index].clip(0, size * 2)
        labels.axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=2))
        places = [(x, y) for x in (x1, x2) for y in np.linspace(y1, y2, 7)]
        labels.add(places, name, colour, ha='left', va='bottom', fontsize=9)


def _list_triplets(
    figure: Figure, nodes: Nodes, edges: dict[tuple[int, int], dict[str, float]], scored: bool
) -> None:
    lines = [
        (f'{nodes[s][0]}  {name}  {nodes[o][0]}' + f'  ({score:.2f})' * scored, nodes[s][1])
        for (s, o), predicates in edges.items()
        for name, score in predicates.items()
    ]
    if len(lines) > MAX_LISTED:
        lines[MAX_LISTED - 1 :] = [(f'and {len(lines) - MAX_LISTED + 1} more', 'grey')]
    for place, (line, colour) in enumerate(lines):
        x, y = 0.02 + 0.33 * (place // 3), 0.105 - 0.04 * (place % 3)
        figure.text(x, y, '■', color=colour, fontsize=11)
        figure.text(x + 0.015, y, line, fontsize=11, **_text_style())


def _layout(nodes: Iterable[int], links: Iterable[tuple[int, int]]) -> dict[int, np.ndarray]:
    """Return places from -1 to 1, at distances that follow those along the edges."""
    graph = nx.Graph(list(links))
    graph.add_nodes_from(nodes)
    if len(graph) < 2:
        return dict.fromkeys(graph, np.zeros(2))
    steps = dict(nx.shortest_path_length(graph))
    # The root keeps far nodes from squeezing near ones together.
    distances = {a: {b: steps[a].get(b, 2) ** 0.6 for b in graph} for a in graph}
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=distances).values()))
    points -= (points.min(0) + points.max(0)) / 2
    return dict(zip(graph, points / np.abs(points).max(0).clip(min=0.3), strict=True))


def _draw_edges(
    labels: _Labels, nodes: Nodes, edges: dict[tuple[int, int], dict[str, float]]
) -> None:
    labels.axes.set(xlim=(-1.3, 1.3), ylim=(-1.15, 1.15))
    points, size = _layout(nodes, edges), 12 if len(nodes) <= 12 else 9
    # Nodes are drawn first: arrows can end at a node's edge only once that has been laid out.
    texts = {i: labels.add([points[i]], *nodes[i], fontsize=size, zorder=2) for i in nodes}
    for (subject, object_), predicates in edges.items():
        start, step = points[subject], points[object_] - points[subject]
        # Two directions between the same nodes bow apart.
        bend = 0.2 * ((object_, subject) in edges)
        arrow = dict(
            arrowstyle='-|>',
            connectionstyle=f'arc3,rad={bend}',
            color=nodes[subject][1],
            linewidth=1.6,
            mutation_scale=18,
            patchA=texts[subject].get_bbox_patch(),
            patchB=texts[object_].get_bbox_patch(),
        )
        labels.axes.annotate('', tuple(start + step), tuple(start), arrowprops=arrow)
        aside = 2 * bend * np.array([step[1], -step[0]])
        along = (start + t * step + t * (1 - t) * aside for t in (0.48, 0.58, 0.38, 0.68, 0.28))
        style = dict(color='black', style='italic', fontsize=size - 1, zorder=3.5)
        labels.add(along, ', '.join(predicates), 'white', **style)
