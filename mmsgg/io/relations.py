"""Training relations that a stage has relabelled, for the stages after it."""

from pathlib import Path

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json, write_json

FORMAT_VERSION = 1


def write_relations(path: Path, graphs: GraphSet, relations: np.ndarray) -> None:
    """Save (r, 3) ``relations`` for ``graphs``, with boxes counted through all its images."""
    header = {'format_version': FORMAT_VERSION, 'annotations': graphs.digest()}
    write_json(path, header | {'relations': relations.tolist()}, indent=None)


def read_relations(path: str | Path, graphs: GraphSet) -> GraphSet:
    """Return ``graphs`` with the saved relations in place of its own."""
    content = read_json(path)
    if not isinstance(content, dict) or content.get('format_version') != FORMAT_VERSION:
        raise InputError(f'{path} is not the relations.json of a stage, or needs a newer mmsgg.')
    if content.get('annotations') != graphs.digest():
        raise InputError(f'{path} was made for other annotations than those of {graphs.source}.')
    limits = len(graphs.boxes), len(graphs.boxes), len(graphs.vocabulary.predicates)
    try:
        rows = np.array(content['relations'], dtype=np.int64).reshape(len(content['relations']), 3)
    except KeyError, OverflowError, TypeError, ValueError:
        raise InputError(f'{path}: "relations" must be rows of three whole numbers.') from None
    bad = ((rows < 0) | (rows >= limits)).any(1)
    if bad.any() or (bad := np.not_equal(*graphs.box_images()[rows[:, :2].T])).any():
        raise InputError(
            f'{path}: relations[{bad.argmax()}] is not two boxes of one image and a predicate.'
        )
    return graphs.with_relations(rows)
