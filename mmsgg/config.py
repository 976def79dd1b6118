"""Reading a config, swapping its parts, and putting those parts together."""

import copy
import inspect
import json
from pathlib import Path
from typing import Any

from mmengine import Config

from .datasets import SceneGraphDataset
from .registry import DATASETS, MODELS
from .utils import InputError

PARTS = Path(__file__).resolve().parents[1] / 'configs' / '_base_'


def load_config(
    path: str | Path,
    task: str | None = None,
    dataset: str | None = None,
    data_root: str | None = None,
    detector: str | None = None,
    options: dict[str, Any] | None = None,
) -> Config:
    """Read a config and apply what the tools' flags of the same names do.

    Args:
        dataset: A name in ``configs/_base_/datasets`` or a path. The keys of that file replace
            the config's own, whole.
        detector: Likewise, for ``configs/_base_/detectors``.
        options: Dotted keys with their new values, applied last.
    """
    if not Path(path).is_file():
        raise InputError(f'The config {path} does not exist.')
    cfg = Config.fromfile(path)
    for kind, name in (('dataset', dataset), ('detector', detector)):
        if name is not None:
            for key, value in Config.fromfile(_part_file(kind, name)).items():
                cfg[key] = value
    if task is not None:
        cfg.model.task = task
    if data_root is not None:
        cfg.dataset.data_root = data_root
    cfg.merge_from_dict(options or {})
    if not cfg.get('work_dir'):
        cfg.work_dir = str(Path('work_dirs', Path(path).stem))
    return cfg


def _part_file(kind: str, name: str) -> Path:
    folder = PARTS / f'{kind}s'
    for path in (folder / f'{name}.py', Path(name)):
        if path.is_file():
            return path
    known = ', '.join(sorted(path.stem for path in folder.glob('*.py')))
    raise InputError(f'There is no {kind} {name!r}. Give a config file or one of: {known}.')


def stage_config(cfg: Config, name: str) -> Config:
    """Return ``cfg`` with the options of its stage ``name`` merged in."""
    merged = copy.deepcopy(cfg)
    merged.merge_from_dict({k: v for k, v in cfg.stages[name].items() if k != 'type'})
    return merged


def model_config(cfg: Config) -> dict[str, Any]:
    """Return the whole model: ``cfg.model`` over the parts from the detector and dataset files."""
    content = cfg.to_dict()
    model = content['model']
    for key in ('detector', 'features', 'word_vectors'):
        own = model.get(key, {})
        # A part of another type shares no options with the one that it replaces.
        if own.get('type', content[key]['type']) == content[key]['type']:
            part = Config(content[key])
            part.merge_from_dict(own)
            model[key] = part.to_dict()
    head = MODELS.get(model['relation_head']['type'])
    accepted = inspect.signature(head).parameters if head else ()
    defaults = {key: value for key, value in content['head_defaults'].items() if key in accepted}
    model['relation_head'] = defaults | model['relation_head']
    return model


def build_dataset(cfg: Config) -> SceneGraphDataset:
    return DATASETS.build(cfg.dataset, default_args=dict(cache_dir=cfg.cache_dir))


def differences(old: Any, new: Any, ignore: tuple[str, ...] = (), key: str = '') -> list[str]:
    """Describe, by dotted key, where two configs differ. A tuple equals the same list.

    Options named in ``ignore`` are passed over at any depth.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line
            for name in {**old, **new}
            if name not in ignore
            for line in differences(
                old.get(name), new.get(name), ignore, f'{key}.{name}'.lstrip('.')
            )
        ]
    same = json.loads(json.dumps(old)) == json.loads(json.dumps(new))
    return [] if same else [f'{key} was {old!r} and is now {new!r}']
