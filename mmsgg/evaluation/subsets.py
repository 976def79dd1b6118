"""The zero-shot set, frequency groups and novel names that a user lists, perhaps in a JSON file."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_name

from .recall import GROUPS


def zero_shot_triplets(given: Any, vocabulary: Vocabulary) -> np.ndarray:
    """Convert [subject, predicate, object] names to (t, 3) subject, object and predicate labels."""
    source, rows = _content(given, 'zero_shot')
    if not _is_list(rows) or not all(_is_list(row) and len(row) == 3 for row in rows):
        raise InputError(f'{source} must be a list of [subject, predicate, object] names.')
    ends = _labels([row[k] for row in rows for k in (0, 2)], vocabulary.classes, source, 'class')
    predicates = _labels([row[1] for row in rows], vocabulary.predicates, source, 'predicate')
    return np.column_stack([ends.reshape(-1, 2), predicates])


def predicate_groups(given: Any, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """Convert the names under 'head', 'body' and 'tail' to labels. The tail may be omitted."""
    source, lists = _content(given, 'groups')
    if (
        not isinstance(lists, dict)
        or not {'head', 'body'} <= lists.keys() <= set(GROUPS)
        or not all(map(_is_list, lists.values()))
    ):
        found = f' It has: {", ".join(lists)}.' if isinstance(lists, dict) else ''
        raise InputError(f'{source} must have lists of names as head, body and tail.{found}')
    groups = {
        group: np.unique(_labels(names, vocabulary.predicates, source, 'predicate'))
        for group, names in lists.items()
    }
    counts = np.bincount(
        np.concatenate(list(groups.values())), minlength=len(vocabulary.predicates)
    )
    if counts.max(initial=0) > 1:
        raise InputError(f'{source} has {vocabulary.predicates[counts.argmax()]!r} in two groups.')
    return {'tail': np.flatnonzero(counts == 0)} | groups


def novel_labels(given: Any, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """Convert the names under 'predicates' and 'classes' to labels. Either may be omitted."""
    source, lists = _content(given, 'novel')
    kinds = {'predicates': 'predicate', 'classes': 'class'}
    if (
        not isinstance(lists, dict)
        or not lists.keys() <= kinds.keys()
        or not all(map(_is_list, lists.values()))
        or not any(lists.values())
    ):
        raise InputError(f'{source} must have a list of names as predicates, as classes, or both.')
    return {
        key: np.unique(_labels(lists.get(key, ()), getattr(vocabulary, key), source, kind))
        for key, kind in kinds.items()
    }


def _content(given: Any, option: str) -> tuple[str, Any]:
    return (str(given), read_json(given)) if isinstance(given, str | Path) else (option, given)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _labels(names: Sequence[Any], among: Sequence[str], source: str, kind: str) -> np.ndarray:
    try:
        labels = find_names(names := [as_name(name, f'a {kind}') for name in names], among)
    except ValueError as error:
        raise InputError(f'{source}: {error}.') from None
    if (labels < 0).any():
        name = names[int(labels.argmin())]
        nearest = ', '.join(map(repr, difflib.get_close_matches(name, among, cutoff=0)))
        raise InputError(f'{source}: there is no {kind} {name!r}; the closest are {nearest}.')
    return labels
