"""Building a dataset from its config, once for all the parts of a Runner that name it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from mmengine.registry import DefaultScope

from mmsgg.registry import DATASETS
from mmsgg.utils.options import check_options

from .base import SceneGraphDataset

Source = dict[str, Any]
# By the source, and by the Runner that reads it; None stands for every Runner.
_OPEN: WeakValueDictionary[tuple[str, str | None], SceneGraphDataset] = WeakValueDictionary()


def build_source(source: Source) -> SceneGraphDataset:
    """Build a dataset from its config and the options that limit what a run sees of it.

    Those are ``labelled_share`` and ``hidden_share`` with their ``seed``, and
    ``splits_by_position``.
    """
    options = dict(source)
    labelled, hidden, seed, by_position = (
        options.pop(key, None)
        for key in ('labelled_share', 'hidden_share', 'seed', 'splits_by_position')
    )
    check_options(DATASETS.get(options['type']), options)
    dataset = DATASETS.build(options)
    if labelled is not None:
        dataset.limit_labels(labelled, seed)
    if hidden is not None:
        dataset.hide_relations(hidden, seed)
    return dataset.divided_by_position() if by_position else dataset


def open_source(source: Source) -> SceneGraphDataset:
    """Like :func:`build_source`, but the parts of one Runner all get the same dataset."""
    scope = DefaultScope.get_current_instance()
    key = _key(source), scope.instance_name if scope else ''
    if (dataset := _OPEN.get((key[0], None)) or _OPEN.get(key)) is None:
        dataset = _OPEN[key] = build_source(source)
    return dataset


@contextmanager
def shared_source(source: Source, dataset: SceneGraphDataset) -> Iterator[None]:
    """Within the block, give every Runner that names ``source`` this dataset."""
    _OPEN[key := (_key(source), None)] = dataset
    try:
        yield
    finally:
        _OPEN.pop(key, None)


def _key(source: Source) -> str:
    return json.dumps(source, sort_keys=True, default=str)
