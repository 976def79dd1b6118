"""From the names that a user asks for, and those of their boxes, to a model's vocabulary."""

import difflib
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError

from .inputs import Request

# Stated limits, far above any real list: each name is a pass through a text encoder.
MAX_NAMES = {'classes': 5000, 'predicates': 2000}


def open_vocabulary(
    own: Vocabulary, classes: Sequence[str], predicates: Sequence[str], more_predicates: bool
) -> Vocabulary:
    """Return the names asked for, or the model's ``own`` where none are.

    Args:
        more_predicates: Add its own predicates after those asked for. They take the probability of
            the pairs that are related in some other way.
    """
    for kind, names in (('classes', classes), ('predicates', predicates)):
        if len(names) > MAX_NAMES[kind]:
            raise InputError(f'There are {len(names):,} {kind}; the limit is {MAX_NAMES[kind]:,}.')
    if not classes and not predicates:
        return own
    others = own.predicates if more_predicates or not predicates else ()
    return Vocabulary.of(classes or own.classes, [*predicates, *others]).merged()[0]


def wanted(names: Sequence[str], known: Sequence[str], kind: str) -> np.ndarray:
    """Return the mask of ``names`` among ``known``; without names, all are wanted."""
    if (labels := find_names(names, known)).min(initial=0) < 0:
        fault = _lacks(names[int(labels.argmin())], known, kind)
        raise InputError(f'{fault}. Only an open-vocabulary model reads new names.')
    return np.isin(np.arange(len(known)), labels) | (not names)


def labelled(request: Request, classes: Sequence[str]) -> Request:
    """Give a request's boxes their labels. A box of a class that the model lacks is left out."""
    if not request.names:
        return request
    graph, labels = request.graph, find_names(request.names, classes)
    if not (known := labels >= 0).all():
        fault = (
            f'Image {request.image_id}: {_lacks(request.names[labels.argmin()], classes, "class")}.'
        )
        logging.getLogger('mmsgg').warning(f'{fault} Left out {(~known).sum()} box(es).')
    graph = replace(
        graph, boxes=graph.boxes[known], labels=labels[known], scores=graph.scores[known]
    )
    return replace(request, graph=graph)


def _lacks(name: str, known: Sequence[str], kind: str) -> str:
    near = ', '.join(map(repr, difflib.get_close_matches(name, known, cutoff=0)))
    return f'the model has no {kind} {name!r}; the closest are {near}'
