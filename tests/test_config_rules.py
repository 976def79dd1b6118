"""What wins in a config, and that no key is passed over in silence."""

import re

import pytest
from mmengine import Config

from mmsgg.apis import run_training
from mmsgg.config import load_config, model_config, stage_config
from mmsgg.engine.stages import check_stages
from mmsgg.models.relation_heads import MotifHead
from mmsgg.registry import MODELS
from mmsgg.utils import InputError

from .engine.test_training import first_runner
from .helpers import CONFIG, ROOT, python, tiny_config

OWN = """
rate = 0.0123
optim_wrapper = dict(optimizer=dict(lr=rate))
train_dataloader = dict(batch_size=3)
word_vectors = dict(_delete_=True, type='LearnedWordVectors', dim=24)
test_evaluator = dict(ks=[7])
"""


def user_file(folder, text, *bases):
    (path := folder / 'mine.py').write_text(f'_base_ = {[str(CONFIG), *bases]}\n{text}')
    return path


@pytest.mark.parametrize(
    ('key', 'hint'),
    [
        ('optimizer.lr', 'optim_wrapper.optimizer.lr'),
        ('labeled_share', 'labelled_share'),
        ('head_defaults.hiden_dim', 'head_defaults.hidden_dim'),
        ('stages.selftrain.train_cfg.epochs', 'self_train'),
        ('stages.self_train.train_cgf.epochs', 'train_cfg'),
        ('train_cfg.epoch', 'epochs'),
        ('train_dataloader.batchsize', 'batch_size'),
        ('model.relation_los.beta', 'relation_loss'),
        ('stages.self_train.model.pseudo_labeller.policy.alpha_in', 'alpha_inc'),
        ('default_hooks.loger.interval', 'logger'),
        ('detector.frozn', 'frozen'),
        ('dataset.image', 'images'),
        ('randomness.sed', 'seed'),
    ],
)
@pytest.mark.parametrize('in_a_file', [False, True])
def test_a_mistyped_key_names_the_real_one_before_training(
    key, hint, in_a_file, sample_root, tmp_path
):
    config, options = CONFIG, {key: 1}
    if in_a_file:
        (tree := Config()).merge_from_dict(options)
        config, options = user_file(tmp_path, tree.pretty_text), {}
    with pytest.raises(InputError, match=f'Did you mean .*{re.escape(hint)}'):
        run_training(tiny_config(sample_root, tmp_path / 'run', options, config))
    assert not (tmp_path / 'run').exists()


def test_the_command_line_wins_over_a_stage_and_a_stage_over_its_config(tmp_path):
    def betas(*arguments, **options):
        compiled = check_stages(load_config(*arguments, options=options))
        return [one.model.relation_loss.beta for one in compiled.values()]

    own = user_file(tmp_path, 'model = dict(relation_loss=dict(beta=0.3))')
    assert betas(own) == [0.3, 1.0]
    assert betas(own, **{'model.relation_loss.beta': 0.123}) == [0.123, 0.123]
    both = {'model.relation_loss.beta': 0.123, 'stages.self_train.model.relation_loss.beta': 0.7}
    assert betas(own, **both) == [0.123, 0.7]


def test_an_option_of_the_pseudo_labeller_reaches_the_stage_that_has_one():
    cfg = load_config(CONFIG, options={'model.pseudo_labeller.policy.alpha_inc': 0.25})
    first, second = (one.model for one in check_stages(cfg).values())
    assert 'pseudo_labeller' not in first
    assert second.pseudo_labeller.policy.alpha_inc == 0.25


def test_one_epoch_is_one_pass(sample_root, tmp_path):
    options = {'train_cfg.epochs': 1, 'dataset.unannotated': 0}
    assert first_runner(tiny_config(sample_root, tmp_path, options)).max_iters == 7  # 40 / 6


@pytest.mark.parametrize('flags', [dict(detector='x101'), dict(dataset='oiv6')])
def test_a_flag_keeps_what_the_users_file_sets(flags, tmp_path):
    cfg = load_config(user_file(tmp_path, OWN), **flags)
    assert (cfg.optim_wrapper.optimizer.lr, cfg.train_dataloader.batch_size) == (0.0123, 3)
    assert model_config(cfg)['word_vectors'] == dict(type='LearnedWordVectors', dim=24)
    assert cfg.test_evaluator.ks == [7]


def test_inheriting_the_files_of_the_flags_equals_the_flags(tmp_path):
    flags = load_config(user_file(tmp_path, OWN), dataset='gqa', detector='x101')
    bases = 'mmsgg::_base_/datasets/gqa.py', 'mmsgg::_base_/detectors/x101.py'
    assert load_config(user_file(tmp_path, OWN, *bases)).to_dict() == flags.to_dict()
    assert flags.optim_wrapper.optimizer.type == 'SGD'


def test_options_for_a_replaced_detector_are_left_out_and_named(tmp_path, caplog):
    own = user_file(tmp_path, 'detector = dict(crop_size=9, cached=False)')
    detector = load_config(own, detector='tiny_rcnn').detector
    assert ('crop_size' in detector, detector.cached) == (False, False)
    assert 'detector.crop_size is left out' in caplog.text


def test_a_subclass_that_passes_its_options_on_gets_the_defaults():
    @MODELS.register_module(force=True)
    class PassingHead(MotifHead):
        def __init__(self, extra=1, **kwargs):
            super().__init__(**kwargs)

    cfg = load_config(CONFIG, options={'model.relation_head.type': 'PassingHead'})
    assert model_config(stage_config(cfg, 'pretrain'))['relation_head']['hidden_dim'] == 96


def test_the_printed_config_has_every_stage(tmp_path):
    flags = '--detector', 'layout', '--cfg-options', 'optim_wrapper.optimizer.lr=0.0123'
    result = python(ROOT / 'tools/print_config.py', CONFIG, *flags, cwd=tmp_path)
    assert re.findall(r"^stage = '(\w+)'", result.stdout, re.M) == ['pretrain', 'self_train']
    assert result.stdout.count('lr=0.0123') == 2
    assert not list(tmp_path.iterdir())


def test_given_weights_skip_an_early_stage_but_never_the_last():
    options = {'load_from': 'model.safetensors'}
    assert list(load_config('detectors/detr_vg.py', options=options).stages) == ['detector']
    assert list(load_config('lite_vg.py', detector='detr', options=options).stages) == ['pretrain']
