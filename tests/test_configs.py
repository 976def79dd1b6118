"""Every shipped config, through all of tools/train.py's work and mmengine's own Runner."""

import ast
from pathlib import Path

import pytest
import yaml
from mmengine import Config
from mmengine.runner import Runner

from mmsgg.apis import run_training
from mmsgg.config import as_list, load_config, model_config, stage_config
from mmsgg.io.checkpoint import Checkpoint

from .engine.test_training import assert_same_weights
from .helpers import HEADS, ROOT, tiny_config

CONFIGS = sorted(path for path in ROOT.glob('configs/**/*.py') if '_base_' not in path.parts)
CASES = [(path, None) for path in CONFIGS] + [
    (HEADS[head], task)
    for head in ('motif', 'vctree', 'bgnn', 'hetsgg_gsl', 'transformer', 'dtrans', 'sepir')
    for task in ('sgcls', 'sgdet')
]
CASES += [(ROOT / 'configs/baselines/plain_frequency_vg.py', 'sgcls')]
DEBIASERS = {
    name: {name} for name in ('resample', 'reweight', 'rtpb', 'tde', 'dlfe', 'pcpl', 'adjust')
}
DEBIASERS['basgg'] = {'undersample', 'semantic'}
ONE_STEP = {
    'dataset.images': [6, 2, 2],
    'train_cfg.max_iters': 1,
    'train_dataloader.num_workers': 0,
    'default_hooks.pictures.limit': 0,
}


@pytest.mark.parametrize(('config', 'task'), CASES, ids=lambda part: getattr(part, 'stem', part))
def test_a_config_trains_and_predicts(config, task, sample_root, tmp_path):
    detector = 'layout' if config.parent.name == 'openvocab' else 'tiny'
    cfg = tiny_config(sample_root, tmp_path, ONE_STEP, config, task=task, detector=detector)
    cfg.stages.pop('publish', None)  # it needs photos; test_open_vocabulary.py has it
    if 'pretrain_encoder' in cfg.stages:  # after one step, no detection is confident
        cfg.stages.pretrain_encoder.pretraining.min_confidence = 1e-4
    if config.parent.name == 'detectors':  # their sizes are for real networks
        cfg.detector.image_size = [120, 160]
        cfg.detector.net.train_cfg.rpn_proposal = dict(nms_pre=50, max_per_img=50)
    scores = run_training(cfg)
    assert ('mAP' in scores) == (cfg.model.task == 'sgdet')
    saved = Checkpoint.read(tmp_path / 'model.safetensors')
    assert (saved.info['iter'], saved.info['stage']) == (1, list(cfg.stages)[-1])
    assert all(weight.isfinite().all() for weight in saved.weights.values())
    if task is None:  # the other tasks compile in the same way
        stage = [tmp_path / s for s in cfg.stages if (tmp_path / s / 'config.py').exists()][-1]
        assert_same_weights(stage / 'latest.safetensors', replayed(stage, tmp_path / 'plain'))


def replayed(stage, work_dir):
    # Formatting it for the log would take longer than the training.
    own = Config(Config.fromfile(stage / 'config.py').to_dict(), format_python_code=False)
    own.merge_from_dict(dict(work_dir=str(work_dir), experiment_name=str(work_dir.parent.name)))
    Runner.from_cfg(own).train()
    return work_dir / 'latest.safetensors'


@pytest.mark.parametrize('config', CONFIGS, ids=lambda path: path.stem)
def test_a_config_is_what_its_name_says(config):
    assert [path.name for path in CONFIGS].count(config.name) == 1
    cfg, words = load_config(config), config.stem.split('_')
    assert (cfg.dataset.type == 'OpenImagesDataset') == (words[-1] == 'oiv6')
    if config.parent.name not in ('baselines', 'stsgg'):
        return
    model = model_config(stage_config(cfg, list(cfg.stages)[-1]))
    assert (
        model['relation_head']['type'].lower().removeprefix('imported').removesuffix('head')
        in words
    )
    assert (model.get('neck', {}).get('type') == 'GSL') == ('gsl' in words)
    assert set(model.get('debiasers', ())) == set().union(*(DEBIASERS.get(w, ()) for w in words))
    assert ('correct_noisy' in cfg.stages) == ('nice' in words)
    assert ('pseudo_labeller' in model) == (config.parent.name == 'stsgg')
    transfer = cfg.stages.get('relabel', {}).get('relabeller', {})
    assert bool(transfer.get('internal')) == bool({'itrans', 'ietrans'} & set(words))
    assert bool(transfer.get('external')) == bool({'etrans', 'ietrans'} & set(words))


def test_the_model_index_names_every_config_once():
    models = []
    for name in yaml.safe_load((ROOT / 'model-index.yml').read_text())['Import']:
        metafile = yaml.safe_load((ROOT / name).read_text())
        assert {m['In Collection'] for m in metafile['Models']} == {
            c['Name'] for c in metafile['Collections']
        }
        models += metafile['Models']
    assert sorted(ROOT / model['Config'] for model in models) == CONFIGS
    assert all(model['Name'] == Path(model['Config']).stem for model in models)


def test_the_detector_flag_brings_and_removes_its_stages_and_settings():
    config = ROOT / 'configs/stsgg/motif_itrans_vg.py'
    own = ['relabel', 'pretrain', 'self_train']
    assert list(load_config(config, detector='detr').stages) == ['detector', *own]
    assert list(load_config(config, detector='detr', options={'detector_from': 'a'}).stages) == own
    assert 'detector' not in load_config(config.with_name('motif_oiv6.py'), detector='x101').stages
    paper = load_config(config, detector='x101')
    model = model_config(paper)
    assert (paper.optim_wrapper.optimizer.type, model['frequency_bias']['weight']) == ('SGD', 1)
    assert (model['word_vectors']['dim'], model['relation_head']['joint_dim']) == (200, 2048)


def test_no_chain_of_configs_is_deeper_than_three():
    def depth(path):
        statements = ast.parse(path.read_text()).body
        bases = [ast.literal_eval(s.value) for s in statements if s.targets[0].id == '_base_']
        return max((1 + depth(path.parent / base) for base in as_list(*bases or [None])), default=0)

    assert max(map(depth, CONFIGS)) == 3
