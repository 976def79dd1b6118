"""Carrying a checkpoint's weights over to other classes and predicates, by name.

A size does not tell what an axis holds: a layer may be as wide as there are classes. So the model
is built again with more names, and an axis belongs to the vocabulary if it grows. A module may
list its own weights in two attributes:

- ``from_dataset``: those that it computes from the vocabulary or the statistics. They are not
  carried over.
- ``zero_for_new_names``: those whose entries for a new name start at zero.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast
from torch import Tensor, nn

from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.base import BaseSceneGraphModel
from mmsgg.models.builder import Cfg
from mmsgg.models.detectors import MMDetDetector
from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError

# The names that the second build adds. Neither count is a multiple of the other, and both are
# large enough to show a size that is rounded up.
ADDED = {'classes': 67, 'predicates': 101}
# The parts of a model whose whole state belongs to one dataset, by their option and their prefix.
DATASET_PARTS = {
    'frequency_bias': 'frequency_bias.',
    'debiasers': '_debiasers.',
    'pseudo_labeller': 'pseudo_labeller.',
}
# mmdet's box regression has four adjacent rows for each class.
BOX_REGRESSION = re.compile(r'detector\..*\.fc_reg\.(weight|bias)')
MAX_LISTED = 50


def carry_over(
    saved: Checkpoint, model: Any, config: Cfg, detector_only: bool = False
) -> tuple[Checkpoint, str]:
    """Rearrange a checkpoint for the vocabulary of ``model``, without loading it.

    What the checkpoint lacks is taken from the model, which is initialised for that. A weight that
    does not fit for another reason is left as it is, so that loading refuses it.

    Args:
        config: The ``model`` config from which ``model`` was built, without ``meta``.
        detector_only: Rearrange the detector's weights alone.

    Returns:
        The checkpoint with the model's vocabulary, and a description of the changes for the log.
    """
    old, new = saved.vocabulary, model.vocabulary
    kinds = ['classes'] if detector_only else list(ADDED)
    labels = {
        kind: find_names(getattr(new, kind), getattr(old, kind))
        for kind in kinds
        if getattr(new, kind) != getattr(old, kind)
    }
    larger = _larger_shapes(model, config, list(labels), detector_only)
    prefix, state = 'detector.' if detector_only else '', model.state_dict()
    parts, declared = tuple(DATASET_PARTS.values()), _declared(model, 'from_dataset')
    containers = _growing_containers(model, larger.keys() - state.keys())
    weights = {k: v for k, v in saved.weights.items() if not k.startswith(parts + containers)}
    sources: dict[str, list[Tensor]] = {}
    computed, afresh = [], []
    for key, own in state.items():
        if not key.startswith(prefix):
            continue
        if key.startswith(parts) or key in declared:
            computed.append(key)
        elif key.startswith(containers) or key not in larger or len(larger[key]) != own.ndim:
            afresh.append(key)
        elif larger[key] != own.shape and _fits(weights.get(key), own.shape, larger[key]):
            found = [
                _source_indices(key, sizes, labels, old)
                for sizes in zip(weights[key].shape, own.shape, larger[key], strict=True)
            ]
            axes = [torch.from_numpy(axis) for axis in found if axis is not None]
            if len(axes) == own.ndim:
                sources[key] = axes
            else:
                afresh.append(key)

    incomplete = [key for key, axes in sources.items() if any((axis < 0).any() for axis in axes)]
    if incomplete or afresh:
        _initialise(model, incomplete + afresh, detector_only)
    state, zeros = model.state_dict(), _declared(model, 'zero_for_new_names')
    weights |= {key: state[key] for key in computed + afresh}
    for key, axes in sources.items():
        start = torch.zeros_like(state[key]) if key in zeros else state[key]
        weights[key] = _rearranged(weights[key], axes, start)

    lines = _describe_names(labels, old, new)
    if afresh:
        lines.append(f'not carried over, so they start afresh: {", ".join(afresh)}')
    if computed:
        names = {k.partition('.')[0].lstrip('_') if k.startswith(parts) else k for k in computed}
        lines.append(f'from this dataset: {", ".join(sorted(names))}')
    learned = (key for key, _ in model.detector.named_parameters('detector'))
    if model.task != 'predcls' and not model.trains_detector and set(learned) & set(incomplete):
        lines.append(
            'The detector is frozen, so it will not learn the new classes. Set '
            'detector.frozen=False, or fine-tune it first; see docs/detectors.md.'
        )
    return replace(saved, weights=weights, vocabulary=new), '\n'.join(f'  {x}' for x in lines)


def _larger_shapes(
    model: Any, config: Cfg, kinds: Sequence[str], detector_only: bool
) -> dict[str, torch.Size]:
    """Return the shape of each weight of the same model with more names of these ``kinds``."""
    added = {kind: count * (kind in kinds) for kind, count in ADDED.items()}
    classes, predicates = (
        [*getattr(model.vocabulary, kind), *(f'added {kind} {i}' for i in range(count))]
        for kind, count in added.items()
    )
    counts = np.pad(model.statistics.predicate_counts, (0, added['predicates']), constant_values=1)
    supplied = {
        'vocabulary': Vocabulary.of(classes, predicates),
        'statistics': replace(model.statistics, predicate_counts=counts, num_classes=len(classes)),
    }
    config = {key: None if key in DATASET_PARTS else value for key, value in config.items()}
    if detector_only:
        config = dict(type=BaseSceneGraphModel, task=model.task, detector=config['detector'])
    # The meta device allocates nothing, but fails a constructor that reads a tensor's values.
    for device in ('meta', 'cpu'):
        try:
            with torch.random.fork_rng([]), torch.device(device):
                built = MODELS.build(config, default_args=supplied)
            return {key: value.shape for key, value in built.state_dict().items()}
        except Exception as error:  # a user's part may raise any kind
            fault = error
    raise InputError(
        'Weights cannot be carried over to other classes or predicates, because this model cannot '
        f'be built with further names: {fault!r}'
    ) from fault


def _declared(model: nn.Module, attribute: str) -> list[str]:
    """Return the keys of the weights that the model's modules list in ``attribute``."""
    modules = model.named_modules(remove_duplicate=False)
    return [f'{path}.{name}' for path, one in modules for name in getattr(one, attribute, ())]


def _parents(key: str) -> list[str]:
    """Return the paths of the modules above a weight, the nearest first."""
    return [key[: dot.start()] for dot in re.finditer(r'\.', key)][::-1]


def _growing_containers(model: nn.Module, added_keys: Iterable[str]) -> tuple[str, ...]:
    """Return the prefixes of the modules that hold a layer for each name."""
    paths = dict(model.named_modules(remove_duplicate=False))
    nearest = (next((f'{p}.' for p in _parents(key) if p in paths), '') for key in added_keys)
    return tuple(set(nearest))


def _fits(saved: Tensor | None, own: torch.Size, larger: torch.Size) -> bool:
    """Tell whether a saved weight has the model's size on every axis that does not grow."""
    if saved is None or saved.ndim != len(own):
        return False
    return all(a == b or b != c for a, b, c in zip(saved.shape, own, larger, strict=True))


def _source_indices(
    key: str, sizes: tuple[int, int, int], labels: dict[str, np.ndarray], old: Vocabulary
) -> np.ndarray | None:
    """Return the saved index of each position on one axis, or None if its layout is unknown.

    Args:
        sizes: Of that axis in the checkpoint, in the model and in the larger model.
        labels: For each kind that has changed, the saved label of each name, or -1.

    Returns:
        (size,) indices, which are negative for new names.
    """
    if sizes[1] == sizes[2]:
        return np.arange(sizes[1])
    for kind, found in labels.items():
        counts = np.array([len(getattr(old, kind)), len(found), len(found) + ADDED[kind]])
        if np.array_equal(sizes, counts):
            return found
        if np.array_equal(sizes, counts + 1):  # background comes last
            return np.append(found, counts[0])
        if np.array_equal(sizes, 4 * counts) and BOX_REGRESSION.fullmatch(key):
            return (4 * found[:, None] + np.arange(4)).ravel()
    return None


def _rearranged(saved: Tensor, axes: Sequence[Tensor], start: Tensor) -> Tensor:
    """Gather ``saved`` by one index per axis; where any index is negative, keep ``start``."""
    known = torch.tensor(True)
    for axis, indices in enumerate(axes):
        saved = saved.index_select(axis, indices.clamp(min=0))
        known = known[..., None] & (indices >= 0)
    return saved.to(start.dtype).where(known, start.cpu())


def _initialise(model: Any, keys: Sequence[str], detector_only: bool) -> None:
    """Give the weights of ``keys`` a fresh model's values, without reading a detector's source."""
    if isinstance(model.detector, MMDetDetector):
        inner = model.detector.net.named_modules(prefix='detector.net')
        owners = {path: one for path, one in inner if hasattr(one, 'init_weights')}
        nearest = (next((p for p in _parents(key) if p in owners), None) for key in keys)
        for path in dict.fromkeys(filter(None, nearest)):
            owners[path].init_weights()
    if not detector_only:
        model.needs_weights = True
        model.init_weights(detector_loaded=True)
        # The Runner made the ranks equal before it read the checkpoint.
        for weight in model.state_dict().values():
            broadcast(weight)


def _describe_names(labels: dict[str, np.ndarray], old: Vocabulary, new: Vocabulary) -> list[str]:
    lines = []
    for kind, found in labels.items():
        kept = set(found.tolist()) - {-1}
        changes = {
            'new': [name for name, i in zip(getattr(new, kind), found, strict=True) if i < 0],
            'dropped': [name for i, name in enumerate(getattr(old, kind)) if i not in kept],
        }
        lines.append(f'{kind} kept: {len(kept):,}')
        for change, names in changes.items():
            rest = f' and {len(names) - MAX_LISTED:,} more' if len(names) > MAX_LISTED else ''
            if names:
                lines.append(f'{change} {kind}: {", ".join(names[:MAX_LISTED])}{rest}')
    return lines
