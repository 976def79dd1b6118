"""A predicted graph beside its image, drawn without a display."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from mmengine.visualization import Visualizer
from PIL.Image import Image

from mmsgg.evaluation.matching import rank_triplets
from mmsgg.registry import VISUALIZERS
from mmsgg.structures import SceneGraph, Vocabulary

# Name and RGB colour, by object index.
Nodes = dict[int, tuple[str, Any]]


@VISUALIZERS.register_module()
class SceneGraphVisualizer(Visualizer):
    """mmengine's visualizer, with :meth:`draw_graph`.

    Args:
        max_triplets: Draw at most this many pairs, each with its best predicate. Of a graph
            without relations, so many objects.
        min_share: Leave out those that score under this share of the best one.
    """

    def __init__(
        self,
        name: str = 'visualizer',
        max_triplets: int = 8,
        min_share: float = 0.05,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, **kwargs)
        self.max_triplets, self.min_share = max_triplets, min_share

    def draw_graph(
        self, image: Image | None, size: tuple[int, int], graph: SceneGraph, vocabulary: Vocabulary
    ) -> np.ndarray:
        """Return an (H, W, 3) RGB picture: boxes on the left, nodes and edges on the right.

        Without an ``image``, the boxes lie on a blank canvas of ``size`` (width, height).
        """
        order, places = rank_triplets(graph)
        rows = order[places == 0][: self.max_triplets]
        scores = graph.relation_scores[rows]
        relations = graph.relations[rows[scores >= self.min_share * scores.max(initial=0)]]
        surest = np.argsort(-graph.scores, kind='stable')[: self.max_triplets]
        shown = relations[:, :2].ravel().tolist() or surest.tolist()
        nodes = _name_nodes(list(dict.fromkeys(shown)), graph, vocabulary)

        figure = Figure(figsize=(12, 5), dpi=100)
        _draw_boxes(figure.add_axes((0.01, 0.04, 0.48, 0.92)), image, size, graph.boxes, nodes)
        edges = [(s, o, vocabulary.predicates[p]) for s, o, p in relations.tolist()]
        _draw_edges(figure.add_axes((0.5, 0, 0.5, 1)), nodes, edges)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _name_nodes(objects: list[int], graph: SceneGraph, vocabulary: Vocabulary) -> Nodes:
    names = [vocabulary.classes[graph.labels[index]] for index in objects]
    seen: Counter[str] = Counter()
    nodes = {}
    for place, (index, name) in enumerate(zip(objects, names, strict=True)):
        seen[name] += 1
        colour = colormaps['tab10'](place % 10)
        nodes[index] = (f'{name} {seen[name]}' if names.count(name) > 1 else name, colour)
    return nodes


def _label(axes: Axes, at: Any, text: str, fill: Any, **style: Any) -> Any:
    style = {'color': 'white', 'ha': 'center', 'va': 'center', 'fontsize': 11, **style}
    box = dict(boxstyle='round,pad=0.25', facecolor=fill, edgecolor='none')
    return axes.text(at[0], at[1], text, bbox=box, parse_math=False, **style)


def _draw_boxes(
    axes: Axes, image: Image | None, size: tuple[int, int], boxes: np.ndarray, nodes: Nodes
) -> None:
    axes.imshow(np.full((1, 1, 3), 0.94) if image is None else image, extent=(0, *size, 0))
    axes.set_axis_off()
    for index, (name, colour) in nodes.items():
        x1, y1, x2, y2 = boxes[index].clip(0, size * 2)
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, linewidth=2))
        _label(axes, (x1, y1), name, colour, ha='left', va='bottom', fontsize=9)


def _draw_edges(axes: Axes, nodes: Nodes, edges: list[tuple[int, int, str]]) -> None:
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    angles = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False) + np.pi / 2
    points = dict(zip(nodes, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    # Nodes are drawn first: arrows can end at a node's edge only once that has been laid out.
    texts = {i: _label(axes, points[i], *nodes[i], fontsize=13, zorder=2) for i in nodes}
    linked = {(subject, object_) for subject, object_, _ in edges}
    for subject, object_, predicate in edges:
        start, end = points[subject], points[object_]
        # Two directions between the same nodes bow apart.
        bend = 0.2 * ((object_, subject) in linked)
        arrow = dict(
            arrowstyle='-|>',
            connectionstyle=f'arc3,rad={bend}',
            color=nodes[subject][1],
            linewidth=1.6,
            mutation_scale=18,
            patchA=texts[subject].get_bbox_patch(),
            patchB=texts[object_].get_bbox_patch(),
        )
        axes.annotate('', end, start, arrowprops=arrow)
        # A point of the curve, short of the middle, where crossing edges would meet.
        step, t = end - start, 0.42
        at = start + t * step + 2 * t * (1 - t) * bend * np.array([step[1], -step[0]])
        _label(axes, at, predicate, 'white', color='black', style='italic', zorder=3.5)
