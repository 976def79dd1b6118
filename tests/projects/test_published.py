"""What every published model in projects/ must do."""

import pytest
import torch

from mmsgg.apis import run_training
from mmsgg.config import load_config
from mmsgg.utils import InputError

from ..helpers import ROOT, assert_learned, batch_of, tiny_config
from .published import NAMES, config_of, graphs, last_stage_model

SELF_TRAINED = [name for name in NAMES if name != 'seq2seq']
SETTINGS = [('predcls', 'layout'), ('predcls', 'tiny'), ('sgcls', 'tiny'), ('sgdet', 'tiny')]
FEW_STEPS = {
    'dataset.images': [6, 2, 2],
    'train_cfg.max_iters': 2,
    'train_cfg.validations': 1,
    'default_hooks.pictures.limit': 0,
}


def batch_for(task, counts):
    scenes = graphs(counts, relations=4)
    return batch_of(scenes, scenes if task == 'sgdet' else None)


@pytest.mark.parametrize(('task', 'detector'), SETTINGS)
@pytest.mark.parametrize('name', NAMES)
def test_a_model_trains_all_its_weights_and_predicts_each_image_alone(name, task, detector):
    model = last_stage_model(config_of(name), task, detector)
    batch = batch_for(task, (5, 0, 1, 3))
    for precision in (torch.autocast('cpu', torch.bfloat16), torch.autocast('cpu', enabled=False)):
        model.zero_grad()
        with precision:
            losses = model.loss_by_batch(batch)
        sum(losses.values()).backward()
    # Distributed training stops at a weight without a gradient.
    trained = {key: weight for key, weight in model.named_parameters() if weight.requires_grad}
    assert [key for key, weight in trained.items() if weight.grad is None] == []
    assert all(weight.grad.isfinite().all() for weight in trained.values())

    with torch.no_grad():
        together = model.eval().infer(batch, keep=name != 'gbnet')
        alone = model.infer(batch_for(task, (5,)))
        assert not len(model.predict_by_batch(batch_for(task, (1, 0)))[0].relations)
    torch.testing.assert_close(together.logits[:20], alone.logits, atol=1e-4, rtol=1e-4)
    assert name == 'gbnet' or together.features.shape == (26, model.relation_head.relation_dim)


@pytest.mark.parametrize('name', NAMES)
def test_a_config_runs_all_its_stages(name, sample_root, tmp_path):
    config = config_of(name, '_stsgg' * (name in SELF_TRAINED))
    cfg = tiny_config(sample_root, tmp_path, FEW_STEPS, config, task='sgcls')
    assert ('self_train' in cfg.stages) == (name in SELF_TRAINED)
    run_training(cfg)
    assert_learned(tmp_path, steps=2)


@pytest.mark.parametrize('name', SELF_TRAINED)
def test_self_training_gives_pseudo_labels(name):
    options = {'stages.balance': None} if name == 'dt2_acbs' else None
    model = last_stage_model(config_of(name, '_stsgg'), detector='layout', options=options)
    model.pseudo_labeller.policy.thresholds.zero_()
    model.loss_by_batch(batch_for('predcls', (6, 6)))
    model.pseudo_labeller.step()
    assert model.pseudo_labeller.counts.sum() > 0


@pytest.mark.parametrize(
    ('name', 'options', 'message'),
    [
        ('seq2seq', {'model.pseudo_labeller.type': 'PseudoLabeller'}, 'takes no pseudo_labeller'),
        ('seq2seq', {'model.frequency_bias.type': 'FrequencyBias'}, 'takes no frequency_bias'),
        ('seq2seq', {'model.refine_labels': True}, 'cannot label objects'),
        ('seq2seq', {'model.relation_head.unseen_factor': 0}, '0 < unseen_factor'),
        ('reldn', {'model.refine_labels': True}, 'cannot label objects'),
        ('gbnet', {'model.debiasers.balance.beta': 1}, 'beta < 1'),
        ('gbnet', {'model.relation_head.steps': 1}, 'needs 2 steps'),
        ('dt2_acbs', {'model.relation_head.type': 'TransformerHead'}, 'classifiers of DT2Head'),
    ],
)
def test_an_option_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        last_stage_model(config_of(name), 'sgcls', options=options)


def test_the_readme_lists_every_project():
    text = (ROOT / 'projects/README.md').read_text()
    folders = {path.parents[1].name for path in ROOT.glob('projects/*/configs/*.py')}
    assert folders > set(NAMES)
    assert {name for name in folders if f'({name}/README.md)' not in text} == set()


@pytest.mark.slow
@pytest.mark.parametrize('name', NAMES)
def test_a_model_learns_the_sample(name, sample_root, tmp_path):
    options = {'work_dir': str(tmp_path), 'cache_dir': str(sample_root / 'cache')}
    cfg = load_config(config_of(name), None, 'sample', str(sample_root), 'tiny', options)
    assert run_training(cfg)['mR@20'] >= 60
