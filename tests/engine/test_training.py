import json
import shutil
from itertools import islice
from pathlib import Path

import pytest
import torch
from PIL import Image

from mmsgg.apis import evaluate, run_test, run_training
from mmsgg.config import build_dataset, load_config
from mmsgg.engine import CATMHook, PictureHook, ResumableSampler
from mmsgg.engine.runners import build_runner
from mmsgg.engine.stages import check_stages
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError

from ..helpers import HEADS, ROOT, dump, tiny_config


def assert_same_weights(a, b):
    a, b = Checkpoint.read(a), Checkpoint.read(b)
    torch.testing.assert_close(a.weights, b.weights, rtol=0, atol=0)
    states = ((one.training or {}).get('optimizer', {}).get('state', {}) for one in (a, b))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def first_runner(cfg):
    return build_runner(next(iter(check_stages(cfg).values())))


def interrupted(cfg, monkeypatch, stage, step):
    def stop(self, runner, batch_idx, data_batch):
        if (runner.cfg.stage, runner.iter) == (stage, step):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PictureHook, 'before_train_iter', stop)
        run_training(cfg)


def steps_of(cfg, monkeypatch):
    steps = []
    monkeypatch.setattr(
        CATMHook, 'before_train_iter', lambda _, run, **kw: steps.append((run.cfg.stage, run.iter))
    )
    run_training(cfg)
    return steps


def test_a_run_writes_its_results(trained):
    cfg, scores = trained
    folder = Path(cfg.work_dir)
    assert json.loads((folder / 'metrics.json').read_text()) == scores
    assert_same_weights(folder / 'model.safetensors', folder / 'self_train/best.safetensors')
    model = Checkpoint.read(folder / 'model.safetensors')
    assert model.vocabulary.predicates[0] == 'on'
    assert model.config['detector']['type'] == 'CropDetector'
    assert Image.open(next((folder / 'graphs').iterdir())).size == (1300, 640)

    lines = next(folder.glob('self_train/*/vis_data/scalars.json')).read_text().splitlines()
    last = [row for row in map(json.loads, lines) if 'threshold/on' in row][-1]
    weights = Checkpoint.read(folder / 'self_train/latest.safetensors').weights
    for prefix, key in (('threshold', 'policy.thresholds'), ('pseudo_labels', 'counts')):
        logged = [last[f'{prefix}/{name}'] for name in model.vocabulary.predicates]
        assert logged == weights[f'pseudo_labeller.{key}'].tolist()
        assert max(logged) > 1e-3


def test_self_training_starts_from_the_best_weights(sample_root, tmp_path, monkeypatch):
    values, start = iter([1, 3, 2] * 2), {}
    monkeypatch.setattr(
        CATMHook, 'after_val_epoch', lambda _, run, metrics: metrics.update({'R@100': next(values)})
    )
    monkeypatch.setattr(
        CATMHook,
        'before_train',
        lambda _, run: start.update(
            {k: v.cpu().clone() for k, v in run.model.state_dict().items()}
        ),
    )
    run_training(tiny_config(sample_root, tmp_path))
    best = Checkpoint.read(tmp_path / 'pretrain/best.safetensors')
    assert best.info['iter'] == 8
    assert all(torch.equal(start[key], value) for key, value in best.weights.items())
    assert (start['pseudo_labeller.policy.thresholds'] == 1e-6).all()


@pytest.mark.parametrize(
    ('stage', 'step', 'restart'), [('pretrain', 6, 4), ('self_train', 0, 0), ('self_train', 9, 8)]
)
def test_resuming_repeats_an_unbroken_run(
    trained, sample_root, tmp_path, monkeypatch, stage, step, restart
):
    cfg = tiny_config(sample_root, tmp_path)
    interrupted(cfg, monkeypatch, stage, step)
    cfg.resume = True
    assert steps_of(cfg, monkeypatch)[0] == (stage, restart)
    for name in ('model.safetensors', 'self_train/latest.safetensors'):
        ours, theirs = (Checkpoint.read(Path(d, name)) for d in (tmp_path, trained[0].work_dir))
        torch.testing.assert_close(ours.weights, theirs.weights, rtol=0, atol=0)
    assert steps_of(cfg, monkeypatch) == []


def test_resuming_from_a_path(trained, sample_root, tmp_path, monkeypatch):
    interrupted(tiny_config(sample_root, tmp_path / 'a'), monkeypatch, 'self_train', 5)
    options = {'resume': str(tmp_path / 'a/self_train/latest.safetensors')}
    assert steps_of(tiny_config(sample_root, tmp_path / 'b', options), monkeypatch)[0] == (
        'self_train',
        4,
    )
    assert_same_weights(
        tmp_path / 'b/model.safetensors', Path(trained[0].work_dir, 'model.safetensors')
    )
    with pytest.raises(InputError, match='cannot be resumed'):
        run_training(
            tiny_config(sample_root, tmp_path, {'resume': f'{tmp_path}/b/model.safetensors'})
        )


def test_resuming_with_other_settings_is_refused(trained, sample_root):
    cfg = tiny_config(sample_root, trained[0].work_dir, {'resume': True}, task='sgcls')
    with pytest.raises(InputError, match=r"model\.task was 'predcls' and is now 'sgcls'"):
        run_training(cfg)


def test_a_new_run_keeps_the_old_results(trained, sample_root, tmp_path):
    old = Path(trained[0].work_dir)
    folder = shutil.copytree(old, tmp_path / 'run')
    (folder / 'notes.txt').write_text('mine')
    run_training(tiny_config(sample_root, folder, {'load_from': str(folder / 'model.safetensors')}))
    (kept,) = (folder / 'previous').iterdir()
    for name in ('model.safetensors', 'metrics.json', 'pretrain/best.safetensors'):
        assert (kept / name).read_bytes() == (old / name).read_bytes()
    assert (folder / 'model.safetensors').read_bytes() != (old / 'model.safetensors').read_bytes()
    assert (folder / 'notes.txt').exists()


def test_test_relations_change_neither_weights_nor_predictions(trained, sample_root, tmp_path):
    data = shutil.copytree(build_dataset(trained[0]).root, tmp_path / 'data')
    coco = json.loads((data / 'test.json').read_text())
    coco['rel_annotations'] = [
        row | {'subject_id': row['object_id'], 'object_id': row['subject_id'], 'predicate_id': 9}
        for row in coco['rel_annotations'][:10]
    ]
    dump(data / 'test.json', coco)
    options = {'dataset': dict(_delete_=True, type='CocoDataset', data_root=str(data))}
    changed = tiny_config(sample_root, tmp_path / 'changed')
    changed.merge_from_dict(options)
    assert run_training(changed) != trained[1]
    original = tiny_config(sample_root, tmp_path / 'original')
    run_test(original, Path(trained[0].work_dir, 'model.safetensors'), str(tmp_path / 'a.json'))
    run_test(changed, tmp_path / 'changed/model.safetensors', str(tmp_path / 'b.json'))
    assert (tmp_path / 'a.json').read_bytes() == (tmp_path / 'b.json').read_bytes()


def test_training_testing_and_evaluating_agree(trained, sample_root, tmp_path):
    cfg, out = tiny_config(sample_root, tmp_path), tmp_path / 'pred.json'
    assert run_test(cfg, Path(trained[0].work_dir, 'model.safetensors'), str(out)) == trained[1]
    data = build_dataset(cfg).root
    with pytest.raises(InputError, match='is not overwritten'):
        run_test(cfg, 'unread', str(data / 'val.json'))
    run_test(cfg, Path(trained[0].work_dir, 'model.safetensors'), str(out))
    assert evaluate(data / 'test.json', out, data / 'train.json') == trained[1]


def test_wrong_checkpoints_are_refused(trained, sample_root, tmp_path):
    model = Path(trained[0].work_dir, 'model.safetensors')
    with pytest.raises(InputError, match=r'(?s)missing from it.*MotifHead for predcls'):
        run_test(tiny_config(sample_root, tmp_path, task='sgcls'), model)
    with pytest.raises(InputError, match=r'detector\.crop_size was 24 and is now 16'):
        run_test(tiny_config(sample_root, tmp_path, {'detector.crop_size': 16}), model)
    torch.save({'state_dict': {}}, tmp_path / 'old.pth')
    with pytest.raises(InputError, match='not a whole mmsgg checkpoint'):
        run_test(tiny_config(sample_root, tmp_path), tmp_path / 'old.pth')


def test_a_diverging_run_stops(sample_root, tmp_path):
    with pytest.raises(InputError, match='loss is not finite at step'):
        run_training(tiny_config(sample_root, tmp_path, {'optim_wrapper.optimizer.lr': 1e20}))


@pytest.mark.parametrize(('epochs', 'steps'), [(1, 10), (6, 42), (600, 100)])
def test_the_schedule_follows_the_dataset(sample_root, tmp_path, epochs, steps):
    loop = {'train_cfg': dict(epochs=epochs, min_iters=10, max_iters=100)}
    cfg = tiny_config(sample_root, tmp_path, {'dataset.unannotated': 0})
    cfg.merge_from_dict(loop)
    # 40 images in batches of 6 make 7 steps.
    assert first_runner(cfg).max_iters == steps


def test_the_sampler_starts_anywhere():
    sampler = ResumableSampler(range(7), seed=1)
    stream = list(islice(sampler, 21))
    assert sorted(stream[7:14]) == list(range(7))
    assert stream[:7] != stream[7:14]
    sampler.position = 10
    assert list(islice(sampler, 11)) == stream[10:]


@pytest.mark.parametrize(
    ('flags', 'least', 'most'),
    [
        ({}, 80, 100),
        pytest.param({'task': 'sgcls'}, 70, 100, marks=pytest.mark.slow),
        ({'detector': 'layout'}, 45, 80),
    ],
)
def test_the_sample_is_learned_and_needs_pixels(sample_root, tmp_path, flags, least, most):
    options = {
        'dataset.images': [400, 60, 100],
        'train_cfg.max_iters': 200,
        'train_dataloader.batch_size': 16,
    }
    scores = run_training(tiny_config(sample_root, tmp_path, options, **flags))
    assert least < scores['mR@20'] <= most


@pytest.mark.parametrize('head', HEADS)
def test_every_head_learns_the_sample(head, sample_root, tmp_path):
    options = {
        'train_cfg.max_iters': 50,
        'train_cfg.validations': 1,
        'dataset.images': [120, 9, 40],
    }
    cfg = tiny_config(sample_root, tmp_path, options, HEADS[head])
    cfg.stages.pop('self_train', None)
    assert run_training(cfg)['R@20'] > 65


@pytest.mark.slow
def test_real_layouts_beat_the_frequency_baseline(shared, tmp_path):
    options = {
        'work_dir': str(tmp_path),
        'cache_dir': str(tmp_path / 'cache'),
        'word_vectors.type': 'LearnedWordVectors',
    }
    config, data = ROOT / 'configs/baselines/plain_motif_vg.py', str(shared / 'data/layout')
    scores = run_training(load_config(config, None, 'coco', data, 'layout', options))
    assert scores['R@50'] > 54  # the baseline has 49.3
