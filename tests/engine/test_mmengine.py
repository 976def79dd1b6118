"""mmengine's hooks, loops and registries, as users of mmdet know them."""

import importlib
import json
import sys
from copy import deepcopy

import pytest
import torch
from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mmsgg.apis import compare, run_test, run_training
from mmsgg.engine import CATMHook
from mmsgg.engine.work_dir import locked
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.debiasers import DLFE
from mmsgg.utils import InputError

from ..helpers import CONFIG, dump, own_config, scenes, tiny_config, tiny_options
from .test_training import assert_same_weights, interrupted

ITER_LOOP = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=7, val_interval=3)
EPOCH_LOOP = dict(_delete_=True, type='EpochBasedTrainLoop', max_epochs=2)
HEAD = """
from mmsgg.models.relation_heads import LiteHead
from mmsgg.registry import MODELS

@MODELS.register_module(force=True)
class EditedHead(LiteHead):
    scale = {}
"""


@pytest.fixture
def plain(sample_root, tmp_path):
    def config(options, name='run', config='plain_motif_vg.py'):
        return tiny_config(sample_root, tmp_path / name, options, config)

    return config


def latest(cfg):
    return Checkpoint.read(f'{cfg.work_dir}/{list(cfg.stages)[-1]}/latest.safetensors')


def test_the_registry_builds_a_runner_of_all_stages(trained, sample_root, tmp_path):
    cfg = Config.fromfile(CONFIG)
    parts = tiny_config(sample_root, tmp_path)
    for key in (
        'dataset',
        'detector',
        'features',
        'word_vectors',
        'head_defaults',
        'test_evaluator',
    ):
        cfg[key] = parts[key]
    cfg.merge_from_dict(tiny_options(sample_root) | {'work_dir': str(tmp_path)})
    runner = RUNNERS.build(cfg)
    assert runner.train() == runner.test() == trained[1]
    assert Checkpoint.read(tmp_path / 'model.safetensors').info['stage'] == 'self_train'


def test_the_moving_average_is_saved_and_resumed(plain, tmp_path, monkeypatch):
    history = []

    def record(_, runner, **kwargs):
        history.append(runner.model.relation_head.classify.weight.detach().cpu().clone())

    options = {
        'custom_hooks': [dict(type='EMAHook', momentum=0.2)],
        'default_hooks.checkpoint.watch': None,
    }
    with monkeypatch.context() as patch:
        patch.setattr(CATMHook, 'after_train_iter', record)
        scores = run_training(cfg := plain(options))
    average = history[0]
    for weight in history[1:]:
        average = 0.8 * average + 0.2 * weight
    model = tmp_path / 'run/model.safetensors'
    saved = Checkpoint.read(model).weights['relation_head.classify.weight']
    torch.testing.assert_close(saved, average)
    assert not torch.allclose(saved, history[-1])
    assert run_test(cfg, model) == scores

    interrupted(plain(options, 'broken'), monkeypatch, 'pretrain', 6)
    run_training(plain(options | {'resume': True}, 'broken'))
    assert_same_weights(model, tmp_path / 'broken/model.safetensors')


@pytest.mark.parametrize(('loop', 'steps'), [({}, 8), ({'train_cfg': ITER_LOOP}, 6)])
def test_early_stopping_ends_a_stage(plain, loop, steps):
    hook = dict(
        type='EarlyStoppingHook', monitor='R@100', rule='greater', min_delta=101, patience=1
    )
    cfg = plain({'custom_hooks': [hook]})
    cfg.merge_from_dict(deepcopy(loop))
    run_training(cfg)
    assert latest(cfg).info['iter'] == steps


@pytest.mark.parametrize(('loop', 'steps'), [(ITER_LOOP, 7), (EPOCH_LOOP, 14)])
def test_mmengines_loops_update_the_debiasers(plain, loop, steps):
    cfg = plain({'dataset.unannotated': 0}, config='dlfe_motif_vg.py')
    cfg.merge_from_dict({'train_cfg': dict(loop)})
    run_training(cfg)
    assert latest(cfg).info['iter'] == steps
    assert len(latest(cfg).weights['_debiasers.0.frequencies'].unique()) > 5


def test_gradients_accumulate_and_a_debiaser_steps_with_the_optimiser(plain, monkeypatch):
    steps = []
    monkeypatch.setattr(DLFE, 'step', lambda self: steps.append(self))
    run_training(cfg := plain({'optim_wrapper.accumulative_counts': 3}, config='dlfe_motif_vg.py'))
    states = latest(cfg).training['optimizer']['state'].values()
    assert {int(state['step']) for state in states} == {len(steps)} == {4}


def test_mmengines_checkpoint_hook_writes_files_that_its_runner_tests(plain, tmp_path):
    cfg = plain(
        {'default_hooks.checkpoint': dict(type='CheckpointHook', by_epoch=False, interval=12)}
    )
    run_training(cfg)
    stage = Config.fromfile(tmp_path / 'run/pretrain/config.py', format_python_code=False)
    results = []
    for name in ('iter_12.pth', 'latest.safetensors'):
        stage.update(load_from=str(tmp_path / 'run/pretrain' / name), experiment_name=name)
        results.append(Runner.from_cfg(stage).test()['mR@20'])
    assert results[0] == results[1] > 0


def test_a_work_dir_takes_one_run_at_a_time(plain, tmp_path):
    with locked(tmp_path / 'run'), pytest.raises(InputError, match='Another run is using'):
        run_training(plain({}))
    assert [path.name for path in (tmp_path / 'run').iterdir()] == ['.lock']


def test_resuming_with_other_unlabelled_images_is_refused(tmp_path):
    data, more = dump(tmp_path / 'all.json', scenes(range(30))), tmp_path / 'more.json'
    options = {'unlabelled': str(dump(more, scenes(range(50, 60)))), 'resume': True}
    cfg = own_config(data, tmp_path / 'run', options, 'lite_self_train_vg.py')
    run_training(cfg)
    dump(more, scenes(range(50, 60), seed=1))
    with pytest.raises(InputError, match=r'contents\.unlabelled was'):
        run_training(cfg)


def test_comparing_notices_other_weights_another_watched_score_and_edited_code(
    tmp_path, monkeypatch
):
    data, start = dump(tmp_path / 'all.json', scenes(range(30))), tmp_path / 'start'
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, 'dont_write_bytecode', True)
    (tmp_path / 'edited.py').write_text(HEAD.format(1))
    module = importlib.import_module('edited')

    def trained_at(**options):
        options = {'model.relation_head.type': 'EditedHead'} | options
        compare({'a': own_config(data, tmp_path / 'unused', options)}, [1], tmp_path)
        return (tmp_path / 'a/seed_1/model.safetensors').stat().st_mtime_ns

    first = trained_at()
    (tmp_path / 'edited.py').write_text(HEAD.format('1  # only a comment'))
    assert trained_at() == first
    (tmp_path / 'edited.py').write_text(HEAD.format(2))
    importlib.reload(module)
    assert trained_at() > first
    with pytest.raises(InputError, match='watch was'):
        trained_at(**{'default_hooks.checkpoint.watch': 'mR@20'})
    run_training(own_config(data, start))
    with pytest.raises(InputError, match='load_from was None'):
        trained_at(load_from=str(start / 'model.safetensors'))
    assert json.loads((tmp_path / 'a/seed_1/finished.json').read_text())['format_version'] == 2
