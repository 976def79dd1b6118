"""From one stage of a config to a complete config for mmengine's own Runner."""

import math
import os
from keyword import iskeyword
from typing import Any

from mmengine import Config
from mmengine.hooks import CheckpointHook
from mmengine.runner import EpochBasedTrainLoop

from mmsgg.config.keys import RUNNER_KEYS
from mmsgg.config.parts import as_list, dataset_source, model_config
from mmsgg.config.trees import DELETE, Tree, merged, plain
from mmsgg.registry import HOOKS, LOOPS, MODELS, PARAM_SCHEDULERS
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest

from ..optim import PlateauLR

# What the hooks below and the log read from ``runner.cfg``.
HOOK_KEYS = ('stage', 'cache_dir', 'detector_from', 'encoder_from', 'recipe')
NEEDED_HOOKS = {
    'weights': dict(type='WeightsHook'),
    'data': dict(type='DataHook'),
    'training_step': dict(type='TrainingStepHook'),
}


def compile_stage(cfg: Config) -> Config:
    """Return the Runner config of a stage's config, which names everything that the stage uses.

    Without a ``train_cfg`` it is for testing the model in ``load_from``.
    """
    own = plain(cfg.to_dict(), without=[DELETE])
    tree = {key: own[key] for key in (*RUNNER_KEYS, *HOOK_KEYS) if key in own}
    model = tree['model'] = model_config(cfg)
    if (kind := MODELS.get(model['type'])) is None:
        hint = nearest(model['type'], MODELS.module_dict)
        raise InputError(f'No model is registered as {model["type"]!r}.{hint}')
    meta = model['meta'] = _meta(cfg)
    for split in ('train', 'val', 'test'):
        if (loader := tree.get(key := f'{split}_dataloader')) is not None:
            pipeline = own.get('train_pipeline' if split == 'train' else 'test_pipeline') or []
            dataset = dict(type='SplitDataset', meta=meta, split=split, pipeline=pipeline)
            defaults = dict(dataset=dataset, collate_fn=dict(type='mmsgg.collate_images'))
            if split != 'train':
                defaults['batch_sampler'] = dict(type='PairBudgetBatchSampler')
            tree[key] = merged(defaults, loader)
    if tree.get('train_cfg') is not None:
        _compile_training(tree, own, kind)
    tree['default_hooks'] = NEEDED_HOOKS | _with_keeper(tree['default_hooks'])
    return Config(tree, format_python_code=False)


def _meta(cfg: Config) -> Tree:
    source = dataset_source(cfg)
    if folder := cfg.get('images'):
        own = dict(type='ImageFolderDataset', data_root=folder, cache_dir=cfg.cache_dir)
        source = own | {'held_out_of': source}
    meta: Tree = {'dataset': source}
    if path := cfg.get('load_from') or cfg.get('encoder_from') or cfg.get('detector_from'):
        meta['checkpoint'] = str(path)
    if cfg.get('train_cfg') is None:
        return meta | {'testing': True}
    return meta | ({'overlapping': True} if cfg.get('overlapping_statistics') else {})


def _compile_training(tree: Tree, own: Tree, kind: Any) -> None:
    model, loader, loop = tree['model'], tree['train_dataloader'], tree['train_cfg']
    needs = kind.learns_from
    # Images need no annotations only if the detector finds the boxes.
    loader['dataset']['needs'] = (
        'boxes' if needs == 'images' and model['task'] != 'sgdet' else needs
    )
    if needs == 'relations' and own.get('train_relations'):
        loader['dataset']['relations'] = own['train_relations']
    if own.get('unlabelled') and model.get('pseudo_labeller'):
        more = dict(
            split='unlabelled', unlabelled=own['unlabelled'], detects=model['task'] == 'sgdet'
        )
        tree['unlabelled_dataloader'] = merged(loader, {'dataset': more})
    by_epoch = loop.get('by_epoch') or is_kind(LOOPS, loop, EpochBasedTrainLoop)
    if by_epoch and loader['sampler'].get('type') == 'ResumableSampler':
        loader['sampler'].setdefault('endless', False)
    tree['optim_wrapper'].setdefault('constructor', 'ByModuleConstructor')
    watch = (tree['default_hooks'].get('checkpoint') or {}).get('watch')
    for scheduler in as_list(tree.get('param_scheduler')):
        if is_kind(PARAM_SCHEDULERS, scheduler, PlateauLR):
            scheduler.setdefault('monitor', watch or 'R@100')
    if model['detector'].get('frozen') is False:
        tree.setdefault('find_unused_parameters', True)  # such as the RPN, with given boxes


def _with_keeper(hooks: Tree) -> Tree:
    """Let mmengine's CheckpointHook run beside ours, whose files the later stages need."""
    own = dict(hooks.get('checkpoint') or {'type': 'CheckpointKeeperHook', 'watch': None})
    if not is_kind(HOOKS, own, CheckpointHook):
        return hooks | {'checkpoint': own}
    keeper = dict(type='CheckpointKeeperHook', watch=own.pop('watch', None))
    return hooks | {'checkpoint': own, 'keeper': keeper}


def is_kind(registry: Any, part: Tree, kind: type | tuple[type, ...]) -> bool:
    """Tell whether the config ``part`` names a subclass of ``kind``."""
    found = registry.get(name) if isinstance(name := part.get('type'), str) else name
    return isinstance(found, type) and issubclass(found, kind)


def as_python(compiled: Config) -> str:
    """Return the text of a config file. mmengine's own formatter takes most of a second."""

    def text(value: Any, indent: str, start: int) -> str:
        if isinstance(value, dict) and all(
            k.isidentifier() and not iskeyword(k) for k in map(str, value)
        ):
            opening, closing, items = 'dict(', ')', [(f'{k}=', v) for k, v in value.items()]
        elif isinstance(value, dict):
            opening, closing, items = '{', '}', [(f'{k!r}: ', v) for k, v in value.items()]
        elif isinstance(value, list):
            opening, closing, items = '[', ']', [('', one) for one in value]
        elif isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        elif isinstance(value, type):  # as the second config syntax names a part
            return repr(f'{value.__module__}.{value.__qualname__}')
        else:
            return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
        inner = indent + '    '
        parts = [key + text(one, inner, len(inner + key)) for key, one in items]
        if '\n' not in (line := opening + ', '.join(parts) + closing) and start + len(line) < 100:
            return line
        return ''.join([opening, '\n', *(f'{inner}{part},\n' for part in parts), indent, closing])

    return ''.join(f'{k} = {text(v, "", len(k) + 3)}\n' for k, v in compiled.to_dict().items())
