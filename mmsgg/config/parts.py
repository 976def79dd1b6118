"""Putting the parts of a loaded config together: its stages, its model and its dataset."""

import json
from typing import Any

from mmengine import Config

from mmsgg.datasets import SceneGraphDataset
from mmsgg.datasets.sources import build_source
from mmsgg.registry import MODELS
from mmsgg.utils.options import option_names

from .trees import DELETE, MISSING, Tree, get_at, merged, nested, plain


def stage_config(cfg: Config, name: str) -> Config:
    """Return ``cfg`` with the options of its stage ``name``, and then those of the command line."""
    whole, given = cfg.to_dict(), cfg.get('given_options', ())
    tree = merged(whole, {k: v for k, v in whole['stages'][name].items() if k != 'type'})
    for option in given:
        path = option.split('.')
        outranked = f'stages.{name}.{option}' in given
        if not outranked and (value := get_at(whole, path)) is not MISSING:
            whole_part = value | {DELETE: True} if isinstance(value, dict) and value else value
            tree = merged(tree, nested(path, whole_part))
    return Config(tree, filename=cfg.filename)


def model_config(cfg: Config) -> Tree:
    """Return the whole model: ``cfg.model`` over what the other files of the config supply."""
    content = cfg.to_dict()
    model = content['model']
    if 'relation_head' not in model:
        return plain(_over(model, {'detector': content['detector']}), without=[DELETE])
    head = MODELS.get(model['relation_head']['type'])
    accepted = option_names(head) if head else ()
    parts = {key: content[key] for key in ('detector', 'features', 'word_vectors')}
    parts['relation_head'] = {k: v for k, v in content['head_defaults'].items() if k in accepted}
    for key in ('model_defaults', 'debiasing'):
        parts = _over(content.get(key, {}), parts)
    return plain(_over(model, parts), without=[DELETE])


def _over(own: Tree, defaults: Tree) -> Tree:
    """Merge two sets of parts. A part of another type takes no options from the default."""
    result = defaults | own
    for key in own.keys() & defaults.keys():
        new, old = own[key], defaults[key]
        both = isinstance(new, dict) and isinstance(old, dict)
        if both and len({part['type'] for part in (new, old) if 'type' in part}) < 2:
            result[key] = merged({key: old}, {key: new})[key]
    return result


def as_list(option: Any) -> list[Any]:
    """Return an option that may be one part, several or None as a list."""
    return list(option) if isinstance(option, list | tuple) else [option] * (option is not None)


def dataset_source(cfg: Config) -> Tree:
    """Return all that decides the dataset's splits, as ``build_source`` takes it."""
    source = plain({'cache_dir': cfg.cache_dir, **cfg.dataset}, without=[DELETE])
    for key in ('labelled_share', 'hidden_share'):
        if (share := cfg.get(key)) is not None:
            source |= {key: share, 'seed': cfg.randomness.seed}
    return source | ({'splits_by_position': True} if cfg.get('splits_by_position') else {})


def build_dataset(cfg: Config) -> SceneGraphDataset:
    """Return the config's dataset. Its files are read when a split is first asked for."""
    return build_source(dataset_source(cfg))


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
    same = json.loads(json.dumps(old, default=str)) == json.loads(json.dumps(new, default=str))
    return [] if same else [f'{key} was {old!r} and is now {new!r}']
