"""The tutorials and the configs of the guides, run as they are written, but on less data."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
from mmengine.registry import Registry

from mmsgg import registry
from mmsgg.__main__ import main
from mmsgg.config import load_config
from mmsgg.engine.stages import check_stages
from mmsgg.io.checkpoint import Checkpoint

from .test_docs import blocks

SAMPLE = '--dataset sample --detector tiny'
SHORT = 'train_cfg.max_iters=10 train_cfg.validations=1'


class Reader:
    """Follows a page in the current folder. Tools run in this process, which has torch loaded."""

    def __init__(self, sample_root, monkeypatch):
        self.sample_root, self.monkeypatch = sample_root, monkeypatch

    def save(self, page):
        """Write the blocks that begin with a file name; return the page's commands."""
        for block in blocks(page, 'python'):
            if name := re.match(r'# (\w+\.py)\n', block):
                Path(name[1]).write_text(block)
        return ''.join(blocks(page, 'bash')).replace('\\\n', '').splitlines()

    def run(self, command, options=SHORT):
        words = shlex.split(command)
        words += ['--cfg-options'] * ('--cfg-options' not in words) + options.split()
        words += [f'cache_dir={self.sample_root / "cache"}'] * ('cache_dir=' not in options)
        words += ['default_hooks.pictures.limit=0'] * (words[1] == 'train')
        if 'sample' in words:
            words += [f'dataset.data_root={self.sample_root}', 'dataset.images=[40,9,11]']
        self.monkeypatch.setattr(sys, 'argv', words)
        main()


@pytest.fixture
def reader(sample_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield Reader(sample_root, monkeypatch)
    modules = {path.stem for path in tmp_path.glob('*.py')}
    for one in (one for one in vars(registry).values() if isinstance(one, Registry)):
        for name, kind in list(one.module_dict.items()):
            if kind.__module__ in modules:
                del one.module_dict[name]
    for name in modules:
        sys.modules.pop(name, None)


def saved(run, name='model'):
    return Checkpoint.read(f'work_dirs/{run}/{name}.safetensors')


def read(path):
    return json.loads(Path(path).read_bytes())


def curve(folder, key):
    (path,) = Path('work_dirs', folder).glob('*/vis_data/scalars.json')
    return [row[key] for row in map(json.loads, path.read_text().splitlines()) if key in row]


def test_head(reader):
    predcls, sgcls = reader.save('tutorials/head.md')
    options = 'train_cfg.max_iters=40 train_cfg.validations=1 model.frequency_bias=None'
    reader.run(predcls, options)
    reader.run(f'{predcls} --work-dir work_dirs/still', f'{options} optim_wrapper.optimizer.lr=0')
    assert len(saved('joint_vg').weights['relation_head.join.weight']) == 128
    trained, still = (read(f'work_dirs/{run}/metrics.json') for run in ('joint_vg', 'still'))
    assert trained['R@50'] > still['R@50'] + 15
    reader.run(sgcls, f'{options} default_hooks.logger.interval=1 log_processor.window_size=1')
    losses = curve('sgcls/pretrain', 'loss_object')
    assert losses[-1] < 0.9 * losses[0]


def test_debiaser(reader):
    train, test = reader.save('tutorials/debiaser.md')
    logged = 'train_cfg.max_iters=1 default_hooks.logger.interval=1'
    reader.run(train, logged)
    reader.run(f'{train} --work-dir work_dirs/even', f'{logged} model.debiasers.weights.power=0')
    weighted, even = (curve(f'{run}/pretrain', 'loss_relation') for run in ('weighted_vg', 'even'))
    assert weighted[0] > 1.02 * even[0]

    model = saved('weighted_vg')
    known = {tuple(row) for row in (model.statistics.triplets[:, :3] + 1).tolist()}  # ids from 1

    def unseen(path):
        return sum(
            (record['labels'][s], record['labels'][o], p) not in known and score > 1e-4
            for record in read(path)
            for s, o, p, score in record['relations']
        )

    reader.run(test, '')
    reader.run(test.replace('known.json', 'free.json'), 'model.debiasers.known.penalty=0')
    assert unseen('known.json') == 0 < unseen('free.json')


def test_pretrainer(reader):
    (train,) = reader.save('tutorials/pretrainer.md')
    logged = 'default_hooks.logger.interval=1 log_processor.window_size=1'
    reader.run(train, f'{SHORT} {logged} stages.pretrain_encoder.train_cfg.max_iters=30')
    stage, model = saved('spread_vg', 'pretrain_encoder/best'), saved('spread_vg')
    assert stage.config['pretrainer']['type'] == 'AlignAndSpread'
    losses = curve('spread_vg/pretrain_encoder', 'loss_pretraining')
    assert sum(losses[-5:]) < 0.9 * sum(losses[:5])
    encoder = [key for key in model.weights if key.startswith('relation_head.encoder.')]
    assert encoder and 'AlignAndSpread' not in str(model.config)
    for key in encoder:
        pretrained = stage.weights[key.replace('relation_head', 'pretrainer.network')]
        assert torch.equal(model.weights[key], pretrained)


def test_detector(reader):
    frozen, trained = reader.save('tutorials/detector.md')
    reader.run(frozen, f'{SHORT} cache_dir=cache')
    assert len(list(Path('cache').glob('PatchDetector_*/*/*.entry'))) == 40 + 9 + 11
    reader.run(trained, f'{SHORT} cache_dir=unused')
    assert not list(Path('unused').rglob('*.entry'))
    before, after = (saved(run).weights['detector.embed.bias'] for run in ('frozen', 'trained'))
    assert not before.any() and after.all()


def test_dataset(reader):
    (train,) = reader.save('tutorials/dataset.md')
    with pytest.raises(SystemExit, match=r'Put the annotations in shelves/scenes\.jsonl'):
        reader.run(train)
    Path('shelves').mkdir()
    Path('shelves/scenes.jsonl').write_text(blocks('tutorials/dataset.md', 'json')[0])
    reader.run(train)
    model = saved('lite_vg')
    assert model.vocabulary.classes == ('cat', 'cup', 'table')
    assert model.vocabulary.predicates == ('on', 'under')
    assert model.statistics.triplets.tolist() in ([[1, 2, 0, 1]], [[0, 2, 1, 1]], [[0, 2, 0, 1]])


def test_transform(reader, monkeypatch):
    from mmsgg.models.relation_heads import LiteHead

    batches, forward = [], LiteHead.forward

    def watched(head, batch, *more):
        batches.append((head.training, batch))
        return forward(head, batch, *more)

    monkeypatch.setattr(LiteHead, 'forward', watched)
    (train,) = reader.save('tutorials/transform.md')
    reader.run(train, 'train_cfg.max_iters=5 train_cfg.validations=1')
    assert {training for training, _ in batches} == {True, False}
    for _, batch in batches:
        areas = (batch.boxes[:, 2:] - batch.boxes[:, :2]).prod(1)
        torch.testing.assert_close(batch.fields['areas'], areas)
    counts = [count for training, batch in batches if training for count in batch.counts]
    annotations = read(next(reader.sample_root.glob('*_40_9_11_*/train.json')))['annotations']
    assert sum(counts) / len(counts) < 0.92 * len(annotations) / 40


def test_metric(reader):
    (train,) = reader.save('tutorials/metric.md')
    reader.run(train, 'train_cfg.max_iters=10 train_cfg.validations=2')
    scores = curve('coverage_vg/pretrain', 'coverage@5')
    assert len(scores) == 2 and saved('coverage_vg').info['score'] == max(scores)
    model = 'work_dirs/coverage_vg/model.safetensors'
    reader.run(f'mmsgg test coverage_vg.py {model} {SAMPLE} --out pred.json', '')
    best = (sorted(one['relations'], key=lambda row: -row[3])[:5] for one in read('pred.json'))
    used = {row[2] for rows in best for row in rows}
    coverage = read('work_dirs/coverage_vg/metrics.json')['coverage@5']
    assert used and coverage == pytest.approx(100 * len(used) / 9)


def test_hook_with_tensorboard(reader):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    reader.run(reader.save('tutorials/hook.md')[0])
    (folder,) = Path('work_dirs/norm_vg/pretrain').glob('*/vis_data')
    events = EventAccumulator(str(folder)).Reload()
    norms = events.Scalars('classifier_norm')
    last = saved('norm_vg').weights['relation_head.classify.weight'].norm().item()
    assert [one.step for one in norms] == [5, 10]
    assert norms[0].value != norms[1].value == pytest.approx(last)
    assert {'loss', 'lr', 'R@100'} <= set(events.Tags()['scalars'])


def test_hook_with_a_stand_in_for_wandb(reader, monkeypatch):
    monkeypatch.setitem(sys.modules, 'wandb', wandb := MagicMock())
    reader.run(reader.save('tutorials/hook.md')[1])
    assert {call.kwargs['mode'] for call in wandb.init.call_args_list} == {'offline'}
    logged = [call.args[0] for call in wandb.log.call_args_list]
    norms = [row['classifier_norm'] for row in logged if 'classifier_norm' in row]
    assert len(norms) == 2 and norms == curve('wandb_vg/pretrain', 'classifier_norm')
    assert {'loss', 'R@100'} <= set().union(*logged)


def test_the_first_config_and_its_error(reader, capsys):
    Path('mine.py').write_text(blocks('configs.md', 'python')[0])
    for stage in check_stages(load_config('mine.py', detector='x101')).values():
        assert (stage.model.task, stage.model.relation_head.hidden_dim) == ('sgcls', 256)
    with pytest.raises(SystemExit) as error:
        reader.run('mmsgg print_config mine.py', 'optimizer.lr=0.5')
    assert f'{error.value}\n' == blocks('configs.md', 'text')[0]


def test_averaging_and_accumulating(reader):
    reader.save('configs.md')
    reader.run(f'mmsgg train averaged_vg.py {SAMPLE}')
    training, key = (
        saved('averaged_vg', 'pretrain/latest').training,
        'relation_head.classify.weight',
    )
    assert {int(one['step']) for one in training['optimizer']['state'].values()} == {5}
    raw = training['ema_state_dict'][f'module.{key}']
    assert not torch.equal(saved('averaged_vg').weights[key], raw)


@pytest.mark.parametrize(('name', 'steps'), [('by_steps_vg', 60), ('by_epochs_vg', 2 * 10)])
def test_mmengines_loops(name, steps, reader):
    reader.save('configs.md')
    reader.run(f'mmsgg train {name}.py {SAMPLE}', 'train_dataloader.batch_size=4')
    assert saved(name, 'pretrain/latest').info['iter'] == steps
    assert len(curve(f'{name}/pretrain', 'R@100')) == 2


def test_augmenting_and_training_the_detector(reader):
    reader.save('training.md')
    options = 'train_cfg.max_iters=2 train_cfg.validations=1 train_dataloader.batch_size=4'
    command = f'mmsgg train augmented_vg.py {SAMPLE}'
    reader.run(command, options)
    reader.run(f'{command} --work-dir work_dirs/plain', f'{options} train_pipeline=[]')
    key = 'detector.backbone.first.weight'
    assert not torch.equal(saved('augmented_vg').weights[key], saved('plain').weights[key])


def test_running_from_python(reader):
    reader.save('configs.md')
    assert runpy.run_path('run_all.py')['scores'] == read('work_dirs/motif_vg/metrics.json')
    runpy.run_path('run_stage.py')
    first, again = saved('motif_vg', 'self_train/latest'), saved('self_train_again', 'latest')
    torch.testing.assert_close(again.weights, first.weights)
