"""Checking a model file's config, which is a stranger's input, before anything is built from it.

mmengine calls any dotted ``type``, and some of mmdet's parts run a file or unpickle a URL that an
option names.
"""

import importlib
import re
from typing import Any

from mmsgg.registry import MODELS, TASK_UTILS, TRANSFORMS
from mmsgg.utils import InputError

FOREIGN = ('mmdet', 'mmpretrain')
# mmdet looks these up in mmcv.ops, not in a registry.
OPERATORS = ('nms', 'soft_nms', 'RoIAlign')
WORD = re.compile(r'[\w-]*')


def trusted(config: Any, path: str, key: str = 'model', scope: str = 'mmsgg') -> Any:
    """Return ``config`` with ``init_cfg`` and ``pretrained`` removed, if all its parts are safe."""
    if isinstance(config, list):
        return [trusted(value, path, key, scope) for value in config]
    if (
        isinstance(config, str)
        and scope != 'mmsgg'
        and key != 'base'
        and not WORD.fullmatch(config)
    ):
        raise InputError(
            f'{path} is refused: its option {key}={config!r} could name a file to run.'
        )
    if not isinstance(config, dict):
        return config
    options = {
        k: v
        for k, v in config.items()
        if k not in ('type', '_scope_', 'init_cfg', 'pretrained', 'meta')
    }
    scope = 'mmdet' if key == 'net' else scope
    kept = {}
    if 'type' in config:
        kept['type'] = name = str(config['type'])
        prefix, _, bare = name.rpartition('.')
        if not _is_registered(prefix or scope, bare):
            raise InputError(
                f'{path} names the part {name!r}, which is not registered. If it is a part of your '
                'own, import its module first; tools/predict.py has --imports for that.'
            )
        scope = prefix if prefix in FOREIGN else scope
    return kept | {k: trusted(value, path, k, scope) for k, value in options.items()}


def _is_registered(scope: str, name: str) -> bool:
    if scope in FOREIGN:
        module = importlib.import_module(f'{scope}.registry')
        registries = [module.MODELS, module.TASK_UTILS]
    elif scope == 'mmsgg':
        registries = [MODELS, TASK_UTILS]
        if name.startswith('Inclusive'):
            importlib.import_module('mmsgg.models.detectors.inclusive_pixels')
    else:
        return False
    for registry in registries:
        registry.import_from_location()
    # mmdet's configs name mmcv's layers too, which the parent holds.
    parents = [registry.parent for registry in registries if scope in FOREIGN]
    return any(name in one.module_dict for one in (*registries, *parents)) or name in OPERATORS


def trusted_pipeline(transforms: list[dict[str, Any]], path: str) -> list[dict[str, Any]]:
    """Return a file's ``test_pipeline``, if mmsgg or the user has registered all of it."""
    for name in (str(one.get('type')) for one in transforms):
        known = TRANSFORMS.get(name) if name.isidentifier() else None
        if name != 'mmdet.Resize' and known not in TRANSFORMS.module_dict.values():
            raise InputError(
                f'{path} needs the transform {name}, which is not registered with mmsgg. Import '
                'the module that registers it first.'
            )
    return transforms
