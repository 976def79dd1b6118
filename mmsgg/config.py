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
from .utils.files import shipped

CONFIGS = shipped('configs')
PARTS = CONFIGS / '_base_'
# The keys that hold stages, in the order in which they run, and the options that replace each.
EARLY_STAGES = {
    'detector_stages': ('detector_from', 'encoder_from', 'load_from'),
    'encoder_stages': ('encoder_from', 'load_from'),
    'label_stages': ('train_relations',),
}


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
        path: A file; else the end of a shipped config's path, such as ``motif_vg.py``.
        dataset: A name in ``configs/_base_/datasets`` or a path. The keys of that file replace
            the config's own, whole.
        detector: Likewise, for ``configs/_base_/detectors``.
        options: Dotted keys with their new values, applied last.
    """
    cfg = _read(path := _config_file(path))
    for kind, name in (('dataset', dataset), ('detector', detector)):
        if name is not None:
            _swap(cfg, kind, name)
    if task is not None:
        cfg.model.task = task
    options = options or {}
    if stand_in := cfg.get('detector_for', {}).get(options.get('model.task', cfg.model.task)):
        _swap(cfg, 'detector', stand_in)
    if data_root is not None:
        cfg.dataset.data_root = data_root
    cfg.merge_from_dict(options)
    # A saved model changes only where these say so.
    cfg.given_options = [*options, *['model.task'] * (task is not None)]
    _join_stages(cfg)
    if not cfg.get('work_dir'):
        cfg.work_dir = str(Path('work_dirs', Path(path).stem))
    return cfg


def _config_file(path: str | Path) -> Path:
    if Path(path).is_file():
        return Path(path)
    parts = Path(str(path).removeprefix('mmsgg::')).parts
    for file in CONFIGS.rglob('*.py'):
        if ('configs', *file.relative_to(CONFIGS).parts)[-len(parts) :] == parts:
            return file
    raise InputError(f'The config {path} does not exist.')


def _read(path: Path) -> Config:
    def unmark(part: Any) -> None:
        # mmengine marks what comes from a `mmsgg::` base. That is the default scope anyway.
        if isinstance(part, dict) and part.get('_scope_') == 'mmsgg':
            del part['_scope_']
        for value in (
            part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        ):
            unmark(value)

    cfg = Config.fromfile(path)
    unmark([value for _, value in cfg.items()])
    return cfg


def _swap(cfg: Config, kind: str, name: str) -> None:
    if kind == 'detector':
        for key in ('detector_for', 'detector_stages'):
            cfg.pop(key, None)
    for key, value in _read(_part_file(kind, name)).items():
        cfg[key] = value


def _join_stages(cfg: Config) -> None:
    """Put the stages of ``EARLY_STAGES`` before the config's own, unless their result is given."""
    joined = Config()
    for key, replacements in EARLY_STAGES.items():
        stages = cfg.pop(key, {})
        if not any(map(cfg.get, replacements)):
            joined.update(stages)
    joined.merge_from_dict(cfg.stages)
    cfg.stages = joined.to_dict()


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
    options = copy.deepcopy(cfg.stages[name])
    merged.merge_from_dict({k: v for k, v in options.items() if k != 'type'})
    return merged


def is_scored(cfg: Config) -> bool:
    """Tell whether a run validates and tests. One that ends with pretraining does not."""
    return list(cfg.stages.values())[-1].get('type') != 'EncoderStage'


def model_config(cfg: Config) -> dict[str, Any]:
    """Return the whole model: ``cfg.model`` over what the other files of the config supply."""
    content = cfg.to_dict()
    model = content['model']
    if 'relation_head' not in model:
        return _over(model, {'detector': content['detector']})
    head = MODELS.get(model['relation_head']['type'])
    accepted = inspect.signature(head).parameters if head else ()
    parts = {key: content[key] for key in ('detector', 'features', 'word_vectors')}
    parts['relation_head'] = {k: v for k, v in content['head_defaults'].items() if k in accepted}
    for key in ('model_defaults', 'debiasing'):
        parts = _over(content.get(key, {}), parts)
    return _over(model, parts)


def _over(own: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge two sets of parts. A part of another type takes no options from the default."""
    merged = defaults | own
    for key in own.keys() & defaults.keys():
        new, old = own[key], defaults[key]
        if not (isinstance(new, dict) and isinstance(old, dict)):
            continue
        if len({part['type'] for part in (new, old) if 'type' in part}) < 2:
            part = Config(old)
            part.merge_from_dict(new)
            merged[key] = part.to_dict()
    return merged


def as_list(option: Any) -> list[Any]:
    """Return an option that may be one part, several or None as a list."""
    return list(option) if isinstance(option, list | tuple) else [option] * (option is not None)


def build_dataset(cfg: Config) -> SceneGraphDataset:
    dataset = DATASETS.build(cfg.dataset, default_args=dict(cache_dir=cfg.cache_dir))
    if (share := cfg.get('labelled_share')) is not None:
        dataset.limit_labels(share, cfg.randomness.seed)
    if (share := cfg.get('hidden_share')) is not None:
        dataset.hide_relations(share, cfg.randomness.seed)
    return dataset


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
