import json
import os

import pytest
from mmengine.registry import Registry

from mmsgg import registry
from mmsgg.config import load_config, model_config
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError

from .helpers import CONFIG, ROOT, python, tiny_flags


def test_missing_data_is_explained(tmp_path):
    result = python(ROOT / 'tools/train.py', CONFIG, cwd=tmp_path)
    assert result.returncode == 1
    for part in ('data/vg/VG-SGG.h5', 'https://', '--dataset sample --detector tiny'):
        assert part in result.stderr
    assert 'Traceback' not in result.stderr
    assert not list(tmp_path.iterdir())


def test_train_and_test_from_any_folder(sample_root, tmp_path):
    flags = [CONFIG, '--task', 'sgcls', *tiny_flags(sample_root)]
    result = python(ROOT / 'tools/train.py', *flags, '--amp', '--seed', 3, cwd=tmp_path)
    assert '| mR ' in result.stdout, result.stderr
    model = tmp_path / 'work_dirs/motif_vg/model.safetensors'
    assert Checkpoint.read(model).info['seed'] == 3

    outputs = ['--out', 'pred.json', '--show-dir', 'shown']
    result = python(ROOT / 'tools/test.py', CONFIG, model, *flags[1:], *outputs, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len(json.loads((tmp_path / 'pred.json').read_text())) == 11
    assert len(list((tmp_path / 'shown').iterdir())) == 11
    assert not (model.parent / 'previous').exists()


def test_a_flag_equals_inheritance(tmp_path):
    (tmp_path / 'own.py').write_text(f"""
_base_ = {str(CONFIG)!r}
model = dict(task='sgcls')
dataset = dict(type='CocoDataset', data_root='mine')
""")
    own, flagged = load_config(tmp_path / 'own.py'), load_config(CONFIG, 'sgcls', 'coco', 'mine')
    assert (
        own.to_dict() | {key: flagged[key] for key in ('work_dir', 'given_options')}
        == flagged.to_dict()
    )


def test_the_model_section_wins_over_the_parts():
    options = {'model.relation_head.hidden_dim': 7, 'model.features.pair_dim': 9}
    model = model_config(load_config(CONFIG, detector='tiny', options=options))
    assert model['relation_head'] == dict(type='MotifHead', hidden_dim=7, position_dim=32)
    assert model['features'] == dict(
        type='CompactFeatures', object_dim=32, pair_dim=9, classifier_gain=8
    )


def test_an_unknown_part_lists_the_known():
    with pytest.raises(
        InputError, match='one of: conditional_detr, detr, dinov2, layout, owlvit, resnet50'
    ):
        load_config(CONFIG, detector='yolo')


def test_registries_are_children_of_mmengines():
    registries = [value for value in vars(registry).values() if isinstance(value, Registry)]
    assert {(r.scope, r.parent.scope) for r in registries} == {('mmsgg', 'mmengine')}


@pytest.mark.parametrize(
    ('config', 'task'),
    [('stsgg/bgnn_reweight_itrans_vg.py', 'predcls'), ('sepir/sepir_resample_vg.py', 'sgdet')],
)
def test_every_kind_of_stage_runs_on_two_ranks(config, task, sample_root, tmp_path):
    launch = ['-m', 'torch.distributed.run', '--standalone', '--nproc-per-node=2', 'tools/train.py']
    flags = [
        '--launcher',
        'pytorch',
        '--task',
        task,
        '--work-dir',
        tmp_path,
        *tiny_flags(sample_root),
    ]
    flags += ['train_cfg.max_iters=3', 'train_cfg.validations=1']
    if task == 'sgdet':
        flags.append('stages.pretrain_encoder.pretraining.min_confidence=0.0001')
    else:
        flags.append('stages.self_train.model.pseudo_labeller.policy.initial=validation')
    env = os.environ | {'CUDA_VISIBLE_DEVICES': ''}
    result = python(*launch, f'configs/{config}', *flags, env=env)
    assert result.returncode == 0, result.stderr
    assert ('mAP' in json.loads((tmp_path / 'metrics.json').read_text())) == (task == 'sgdet')
    assert json.loads((tmp_path / 'run.json').read_text())['settings']['ranks'] == 2


def test_the_benchmark_needs_no_data_and_counts_the_heads_work(tmp_path):
    flags = [
        '--detector',
        'tiny',
        '--boxes',
        '20',
        '--seconds',
        '0',
        '--device',
        'cpu',
        '--out',
        'b.json',
    ]
    result = python(ROOT / 'tools/benchmark.py', 'lite_vg.py', *flags, cwd=tmp_path)
    assert 'train_images_per_s' in result.stdout, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ['b.json']
    figures = json.loads((tmp_path / 'b.json').read_bytes())
    head = 2 * 20 * 19 * 256 * (36 + 256 + 51) / 1e9
    assert head < figures['predict_gflop'] < 1.5 * head
    assert min(figures[key] for key in ('train_images_per_s', 'predict_ms', 'peak_memory_gb')) > 0


def test_the_teacher_debiasers_and_tuning_run_on_two_ranks(sample_root, tmp_path):
    config = tmp_path / 'both.py'
    config.write_text(
        f"_base_ = '{ROOT}/configs/lite/lite_self_train_vg.py'\n"
        "model = dict(debiasers={k: dict(type=k) for k in ('DLFE', 'PCPL', 'RecallBalance')})\n"
        "stages = dict(tune=dict(type='TuneStage', tuning=dict(strengths=[0, 2], k=50, keep=0)))\n"
        'labelled_share, hidden_share = 0.5, 0.2\n'
    )
    launch = ['-m', 'torch.distributed.run', '--standalone', '--nproc-per-node', 2]
    flags = ['--launcher', 'pytorch', '--work-dir', tmp_path, *tiny_flags(sample_root)]
    env = os.environ | {'CUDA_VISIBLE_DEVICES': ''}
    result = python(*launch, ROOT / 'tools/train.py', config, *flags, env=env)
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / 'self_train/recovery.json').read_bytes())['all']['hidden'] > 0
    assert Checkpoint.read(tmp_path / 'model.safetensors').weights['_debiasers.2.tuned'] == 2
