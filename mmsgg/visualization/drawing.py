"""A scene graph beside its image. matplotlib alone draws it; no display is needed."""

import logging
import math
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from matplotlib import colormaps
from PIL import Image

from mmsgg.structures import SceneGraph, Vocabulary
from mmsgg.utils import InputError, atomic_write
from mmsgg.utils.image_files import DRAWING_SIZE, DRAWING_SUFFIX, is_drawing
from mmsgg.utils.records import Id

from .canvas import Canvas, Colour
from .placement import LabelPlacer, curve_between, graph_layout

MAX_TRIPLETS, MAX_LONE_OBJECTS, MAX_NAME_LENGTH = 50, 20, 28
# In pixels: the left part holds the photo and the list, the right part the graph.
MARGIN, LEFT_WIDTH = 10, 610
GREY = (0.4, 0.4, 0.4)


class _Node(NamedTuple):
    name: str
    colour: Colour


# Nodes by object index; scores by subject index, object index and predicate name.
Nodes = dict[int, _Node]
Triplets = dict[tuple[int, int, str], float]


def draw_graph(
    image: Image.Image | None,
    size: tuple[int, int],
    graph: SceneGraph,
    vocabulary: Vocabulary,
    scored: bool = True,
) -> np.ndarray:
    """Return a (640, 1300, 3) RGB picture: boxes left, triplets below them, the graph right.

    The first 50 relations are drawn, and the picture says how many more there are. A graph without
    any shows its 20 surest objects.

    Args:
        image: Without one, the boxes lie on a blank canvas.
        size: The width and height, in pixels, that the boxes refer to.
        scored: Write each triplet's score beside it.
    """
    every: Triplets = {}
    for (s, o, p), score in zip(graph.relations.tolist(), graph.relation_scores, strict=True):
        every.setdefault((s, o, vocabulary.predicates[p]), score)
    triplets = dict(list(every.items())[:MAX_TRIPLETS])
    shown = list(dict.fromkeys(end for triplet in triplets for end in triplet[:2]))
    shown = shown or np.argsort(-graph.scores, kind='stable')[:MAX_LONE_OBJECTS].tolist()
    nodes = _name_nodes(shown, graph, vocabulary)
    lines = [
        (
            f'{nodes[s].name}  {_shorten(name)}  {nodes[o].name}' + f'  ({score:.2f})' * scored,
            nodes[s].colour,
        )
        for (s, o, name), score in triplets.items()
    ]
    if left_out := len(every) - len(triplets):
        lines.append((f'and {left_out:,} more, not drawn', GREY))

    canvas = Canvas(DRAWING_SIZE)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        top = _list_triplets(canvas, lines)
        _draw_boxes(canvas, image, size, graph.boxes, nodes, top - MARGIN)
        if triplets:
            _draw_edges(canvas, nodes, triplets)
        else:
            note = 'No relations'
            if len(graph.boxes) > len(nodes):
                note += f' ({len(nodes)} of {len(graph.boxes):,} objects are drawn)'
            centre = (LEFT_WIDTH + DRAWING_SIZE[0]) / 2, DRAWING_SIZE[1] / 2
            canvas.text(centre, note, 16, GREY)
        picture = canvas.pixels()
    if any('missing from font' in str(warning.message) for warning in caught):
        _warn_of_glyphs()
    return picture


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


def _shorten(name: str) -> str:
    name = ' '.join(name.split())
    return name if len(name) <= MAX_NAME_LENGTH else f'{name[: MAX_NAME_LENGTH - 1]}…'


def _name_nodes(objects: list[int], graph: SceneGraph, vocabulary: Vocabulary) -> Nodes:
    names = [_shorten(vocabulary.classes[graph.labels[index]]) for index in objects]
    seen: Counter[str] = Counter()
    nodes = {}
    for place, (index, name) in enumerate(zip(objects, names, strict=True)):
        seen[name] += 1
        # Each round through the palette has its own shade, dark enough for white text.
        shade = (0.92, 0.62, 0.77)[place // 10 % 3]
        red, green, blue, _ = (shade * value for value in colormaps['tab10'](place % 10))
        numbered = f'{name} {seen[name]}' if names.count(name) > 1 else name
        nodes[index] = _Node(numbered, (red, green, blue))
    return nodes


def _list_triplets(canvas: Canvas, lines: list[tuple[str, Colour]]) -> float:
    """Write the lines in columns at the bottom left; return the y of their top."""
    columns, points = (2, 10) if len(lines) <= 12 else (2, 9) if len(lines) <= 24 else (3, 7.5)
    rows, step, width = math.ceil(len(lines) / columns), 1.7 * points, LEFT_WIDTH / columns
    top = DRAWING_SIZE[1] - MARGIN - rows * step
    for place, (line, colour) in enumerate(lines):
        x, y = MARGIN + width * (place // rows), top + step * (place % rows + 0.5)
        canvas.rectangle(np.array([x, y - 4, x + 8, y + 4]), colour, filled=True)
        fitting = points
        while fitting > 3 and canvas.measure(line, fitting)[0] > width - 12:
            fitting -= 0.5
        canvas.text((x + 12, y), line, fitting, (0, 0, 0), centred=False)
    return top


def _draw_boxes(
    canvas: Canvas,
    image: Image.Image | None,
    size: tuple[int, int],
    boxes: np.ndarray,
    nodes: Nodes,
    bottom: float,
) -> None:
    room, sides = np.array([LEFT_WIDTH - MARGIN, bottom - MARGIN]), np.maximum(size, 1)
    scale = (room / sides).min()
    width, height = np.maximum(sides * scale, 1).round().astype(int).tolist()
    left, top = (MARGIN + (room - (width, height)) // 2).astype(int).tolist()
    image = image or Image.new('RGB', (1, 1), (240, 240, 240))
    canvas.paste(image.convert('RGB').resize((width, height), reducing_gap=2), left, top)
    corners = boxes[list(nodes)].clip(0, np.tile(sides, 2)) * scale + (left, top, left, top)
    for node, box in zip(nodes.values(), corners, strict=True):
        canvas.rectangle(box, node.colour, filled=False)
    placer = LabelPlacer((2, 2, LEFT_WIDTH + MARGIN, bottom + MARGIN / 2))
    points, listed = 9 if len(nodes) <= 30 else 7.5, list(nodes.values())
    # Small boxes come first, since they have the fewest places for a label.
    for index in np.argsort((corners[:, 2:] - corners[:, :2]).prod(1), kind='stable'):
        (name, colour), box = listed[index], corners[index]
        extent = canvas.measure(name, points)
        half_width, half_height = extent / 2
        xs = np.linspace(box[0] + half_width, max(box[2] - half_width, box[0] + half_width), 4)
        ys = box[1] - half_height, box[1] + half_height, box[3] - half_height, box[3] + half_height
        label = placer.place(extent, np.array([(x, y) for y in ys for x in xs]), gap=1)
        centre = (label[:2] + label[2:]) / 2
        # A label that was pushed away from its box is tied to it.
        canvas.line(np.array([centre, centre.clip(box[:2], box[2:])]), colour)
        canvas.label(label, name, points, (1, 1, 1), colour)


def _draw_edges(canvas: Canvas, nodes: Nodes, triplets: Triplets) -> None:
    """Draw each triplet as an arrow that runs through its predicate."""
    area = LEFT_WIDTH + 2 * MARGIN, MARGIN, DRAWING_SIZE[0] - MARGIN, DRAWING_SIZE[1] - MARGIN
    rows = {index: row for row, index in enumerate(nodes)}
    names = [node.name for node in nodes.values()] + [_shorten(name) for *_, name in triplets]
    points = float(np.interp(len(names), (15, 45, 100), (12, 9.5, 7)))
    extents = np.array([canvas.measure(name, points) for name in names])
    # Long names shrink until they take up no more than a quarter of the area.
    while extents.prod(1).sum() > 0.25 * (area[2] - area[0]) * (area[3] - area[1]):
        points -= 1
        extents = np.array([canvas.measure(name, points) for name in names])
    links = [(rows[end], len(rows) + k) for k, (s, o, _) in enumerate(triplets) for end in (s, o)]
    wanted, placer = graph_layout(len(names), links, area), LabelPlacer(area)
    labels = {}
    for index, row in rows.items():
        labels[index] = placer.place(extents[row], wanted[row, None], gap=points)
        canvas.label(labels[index], names[row], points, (1, 1, 1), nodes[index].colour)
    for row, (s, o, _) in enumerate(triplets, len(rows)):
        label = placer.place(extents[row], wanted[row, None], gap=0.7 * points)
        canvas.line(curve_between(labels[s], label, labels[o]), nodes[s].colour, head=0.9 * points)
        canvas.label(label, names[row], points, (0, 0, 0), (1, 1, 1))
