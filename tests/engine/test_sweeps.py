"""Grids, shared stages and workers of a comparison."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from mmsgg.apis import compare, plot_runs, run_training
from mmsgg.engine.stages import TrainStage
from mmsgg.experiments.runs import Planner
from mmsgg.experiments.workers import devices_for
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError, read_json

from ..helpers import ROOT, dump, own_config, scenes

ALPHA, RATE = 'model.pseudo_labeller.policy.alpha_inc', 'optim_wrapper.optimizer.lr'
SMALL = {'model.relation_head.hidden_dim': 16, 'train_cfg.max_iters': 4, 'log_level': 'ERROR'}


def loaders(folder, *names, **fixed):
    data = dump(folder / 'all.json', scenes(range(40)))
    return {
        name: lambda options, name=name: own_config(
            data, folder / 'unused', SMALL | fixed | options, f'{name}_vg.py'
        )
        for name in names
    }


def same_weights(a, b):
    ours, theirs = (Checkpoint.read(own / 'model.safetensors').weights for own in (a, b))
    return all(torch.equal(ours[name], theirs[name]) for name in ours | theirs)


@pytest.fixture
def trained_stages(monkeypatch):
    """The name of each stage that trains. Ctrl-C comes when the list holds ``limit`` names."""

    class Stages(list):
        limit = None

    def train(self, cfg):
        if len(stages) == stages.limit:
            raise KeyboardInterrupt
        stages.append(cfg.stage)
        return original(self, cfg)

    stages, original = Stages(), TrainStage.train
    monkeypatch.setattr(TrainStage, 'train', train)
    return stages


def test_an_interrupted_sweep_shares_its_pretraining_and_tests_the_winner(tmp_path, trained_stages):
    configs, work = loaders(tmp_path, 'motif', 'motif_control'), tmp_path / 'sweep'
    # The first rate is too low to learn anything.
    grid = {ALPHA: [0.2], f'stages.self_train.{RATE}': [1e-9, 0.03]}
    configs['motif_control'] = lambda options, load=configs['motif_control']: load(
        {key: value for key, value in options.items() if key == ALPHA}
    )
    options = dict(grid=grid, rank_by='ng-mR@20', baseline='motif_control')
    trained_stages.limit = 2
    with pytest.raises(KeyboardInterrupt):
        compare(configs, [1], work, ['R@20'], **options)
    trained_stages.limit = None
    table = compare(configs, [1], work, ['R@20'], **options)
    assert trained_stages == ['pretrain', *['self_train'] * 3]

    scores = {
        path.parents[2]: read_json(path)['ng-mR@20']
        for path in work.glob('motif/*/seed_1/val_scores/metrics.json')
    }
    winner = read_json(work / 'motif/winner.json')
    folder = work / 'motif' / winner['folder']
    assert scores[folder] == max(scores.values()) > min(scores.values())
    assert list(work.glob('motif/*/seed_1/metrics.json')) == [folder / 'seed_1/metrics.json']
    assert str(folder) in (folder / 'seed_1/pretrain/config.py').read_text()

    alone = configs['motif'](winner['options'] | {'randomness.seed': 1})
    tested = run_training(alone)
    assert same_weights(Path(alone.work_dir), folder / 'seed_1')
    assert tested == read_json(folder / 'seed_1/metrics.json')
    (control,) = map(read_json, work.glob('motif_control/*/seed_1/metrics.json'))
    assert f'{tested["R@20"] - control["R@20"]:+.2f} [' in table.splitlines()[-1]

    trained_stages.limit = len(trained_stages)
    assert compare(configs, [1], work, ['R@20'], **options) == table
    assert plot_runs([work / 'motif'], tmp_path, 20, 'pdf')[0].read_bytes().startswith(b'%PDF')


def test_only_equal_stages_have_one_key(tmp_path):
    load, planner = loaders(tmp_path, 'motif')['motif'], Planner(tmp_path, str(tmp_path / 'cache'))

    def keys(options, seed=1):
        return planner.plan(load(options), Path(str(len(options))), seed).store.keys.values()

    def shared(options, seed=1):
        return [a == b for a, b in zip(plain, keys(options, seed), strict=True)]

    plain = keys({})
    more = str(dump(tmp_path / 'more.json', scenes(range(50, 55))))
    assert shared({'test_evaluator.vrd': True}) == [True, True]
    assert shared({ALPHA: 0.9, 'unlabelled': more}) == [True, False]
    assert shared({f'stages.pretrain.{RATE}': 0.5}) == shared({}, seed=2) == [False, False]
    dump(tmp_path / 'all.json', scenes(range(40), seed=1))
    planner = Planner(tmp_path, str(tmp_path / 'cache'))
    assert shared({}) == [False, False]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(grid={ALPHA + 'r': [0.1, 0.2]}), 'Did you mean alpha_inc'),
        (dict(grid={'model.relation_head.type': ['MotifHead', 'MotiffHead']}), 'mean MotifHead'),
        (dict(grid={RATE: [0.1, 'O.2']}), "'O.2', which is not a number"),
        (dict(grid={'randomness.seed': [1, 2]}), 'so the grid cannot'),
        (dict(grid={RATE: [0.1]}, rank_by='F@10'), 'no score F@10'),
        (dict(baseline='motiv'), 'Did you mean motif'),
    ],
)
def test_a_typo_is_refused_before_any_training(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        compare(loaders(tmp_path, 'motif'), [1], tmp_path / 'sweep', **options)
    assert not (tmp_path / 'sweep').exists()


def test_a_failed_point_stops_neither_the_others_nor_spends_the_test_split(tmp_path):
    configs = loaders(tmp_path, 'plain_motif')
    with pytest.raises(InputError, match=r'1 of the 2 runs failed:\n.*loss is not finite'):
        compare(configs, [1], tmp_path, grid={RATE: [1e30, 0.01]})
    assert len(list(tmp_path.glob('plain_motif/*/seed_1/val_scores/metrics.json'))) == 1
    assert not list(tmp_path.glob('plain_motif/*/seed_1/metrics.json'))


def test_the_record_of_format_1_is_read(tmp_path, trained_stages):
    configs, path = loaders(tmp_path, 'plain_motif'), tmp_path / 'plain_motif/seed_1/finished.json'
    table, content = compare(configs, [1], tmp_path), read_json(path)
    # It had no hash of the code, and fewer settings.
    del content['code'], content['training']['contents']
    dump(path, content | {'format_version': 1})
    shutil.rmtree(tmp_path / '.stages')
    (tmp_path / 'plain_motif/seed_1/run.json').unlink()
    assert compare(configs, [1], tmp_path) == table
    assert trained_stages == ['pretrain']


def test_runs_go_to_each_gpu_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 2)
    assert devices_for('cuda', None) == ['cuda:0', 'cuda:1']
    assert devices_for('cuda', 3) == ['cuda:0', 'cuda:1', 'cuda:0']
    assert devices_for('cuda:1', None) == [None]


@pytest.mark.slow
def test_two_workers_that_are_killed_end_with_the_results_of_one(tmp_path):
    configs, grid = loaders(tmp_path, 'motif'), {ALPHA: [0.1, 0.9]}
    fixed = SMALL | {
        'train_cfg.validations': 1,
        'word_vectors.type': 'LearnedWordVectors',
        'default_hooks.pictures.limit': 0,
    }
    command = [
        *(sys.executable, ROOT / 'tools/compare.py', 'motif_vg.py', '--jobs', '2'),
        *('--seeds', '1', '2', '--grid', f'{ALPHA}=0.1,0.9', '--work-dir', 'two'),
        *(
            '--dataset',
            'coco',
            '--detector',
            'layout',
            '--data-root',
            'all.json',
            '--device',
            'cpu',
        ),
        *('--cfg-options', *(f'{key}={value}' for key, value in fixed.items())),
    ]
    run = dict(cwd=tmp_path, env=os.environ | {'OMP_NUM_THREADS': '1'}, stderr=subprocess.PIPE)
    with subprocess.Popen(command, **run) as first:
        while not list(tmp_path.glob('two/*/*/*/self_train')):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.05)
        first.kill()
        first.communicate(timeout=60)  # the pipe stays open for as long as any worker lives
    assert not (tmp_path / 'two/table.md').exists()
    subprocess.run(command, check=True, timeout=600, **run)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        on_cpu = {'motif_vg': lambda options: configs['motif'](options | {'device': 'cpu'})}
        compare(on_cpu, [1, 2], tmp_path / 'one', grid=grid)
    finally:
        torch.set_num_threads(threads)
    runs = [path.relative_to(tmp_path / 'one') for path in tmp_path.glob('one/*/*/seed_*')]
    assert [same_weights(tmp_path / 'one' / r, tmp_path / 'two' / r) for r in runs] == [True] * 4
    for name in ('table.csv', 'validation.csv'):
        assert (tmp_path / 'one' / name).read_bytes() == (tmp_path / 'two' / name).read_bytes()
