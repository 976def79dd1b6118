"""What to do with the inferencer's records: write them to a folder, or make a NetworkX graph."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmsgg.io.predictions import check_replaceable, write_records
from mmsgg.structures import SceneGraph, Vocabulary

from .inputs import Request

if TYPE_CHECKING:
    import networkx as nx

PREDICTIONS = 'predictions.json'


def to_networkx(result: dict[str, Any]) -> nx.DiGraph:
    """Return nodes 0 to n - 1 with ``label``, ``bbox`` and ``score``, and edges with ``predicate``
    and ``score``."""
    import networkx as nx

    graph = nx.DiGraph(image_id=result['image_id'])
    objects = zip(result['label_names'], result['bboxes'], result['scores'], strict=True)
    for index, (label, box, score) in enumerate(objects):
        graph.add_node(index, label=label, bbox=box, score=score)
    for (s, o, _, score), names in zip(result['relations'], result['triplets'], strict=True):
        graph.add_edge(s, o, predicate=names[1], score=score)
    return graph


def draw_result(result: dict[str, Any], image: Any) -> np.ndarray:
    """Return an (H, W, 3) RGB picture of a record's triplets on its upright PIL ``image``.

    The best 50 are drawn; the picture says how many more there are.
    """
    from mmsgg.visualization.drawing import draw_graph

    rows = np.array([[s, o, k] for k, (s, o, *_) in enumerate(result['relations'])], int)
    graph = SceneGraph(
        np.array(result['bboxes']).reshape(-1, 4),
        np.arange(len(result['bboxes'])),
        rows.reshape(-1, 3),
        np.array(result['scores']),
        np.array([row[3] for row in result['relations']]),
    )
    predicates = tuple(triplet[1] for triplet in result['triplets'])
    return draw_graph(
        image, image.size, graph, Vocabulary(result['label_names'], predicates, (), ())
    )


def write_results(
    requests: Sequence[Request], results: Iterable[dict[str, Any]], folder: Path, pictures: bool
) -> list[str]:
    """Write ``predictions.json`` and the pictures; return the errors of the images left out."""
    check_replaceable(folder / PREDICTIONS)
    errors = []

    def records() -> Iterator[dict[str, Any]]:
        for request, result in zip(requests, results, strict=True):
            if 'error' in result:
                errors.append(result['error'])
                continue
            if pictures:
                from mmsgg.visualization.drawing import save_picture

                save_picture(draw_result(result, request.load()), folder, request.image_id)
            yield result

    write_records(folder / PREDICTIONS, records())
    return errors
