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
    if content['annotations'] != graphs.digest():
        raise InputError(f'{path} was made for other annotations than those of {graphs.source}.')
    return graphs.with_relations(np.array(content['relations'], dtype=np.int64).reshape(-1, 3))
