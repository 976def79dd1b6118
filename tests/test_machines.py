"""Devices, other systems, downloads and Ctrl-C."""

import os
import signal
import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from mmsgg.apis import run_training
from mmsgg.config import load_config
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.features.pooling import average_to_grid
from mmsgg.utils import InputError, hub

from .helpers import CONFIG, ROOT, python, tiny_config, tiny_flags


@pytest.mark.parametrize(
    ('name', 'fault'), [('gpu', 'is not a device'), ('cuda:99', 'no device cuda:99')]
)
def test_a_wrong_device_is_named(sample_root, tmp_path, name, fault):
    with pytest.raises(InputError, match=fault):
        run_training(tiny_config(sample_root, tmp_path, {'device': name}))


def test_mps_is_not_picked_by_itself_and_resource_is_not_needed(sample_root, tmp_path):
    code = f"""
import sys, runpy, mmengine.device.utils as devices
devices.DEVICE = 'mps'
import mmsgg.apis.benchmarking
assert not any('resource' in vars(m) for n, m in sys.modules.items() if n.startswith('mmsgg'))
runpy.run_path({str(ROOT / 'tools/train.py')!r}, run_name='__main__')
"""
    result = python('-c', code, 'lite_vg.py', '--work-dir', tmp_path, *tiny_flags(sample_root))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize('shape', [(15, 20), (3, 8), (1, 1)])
def test_the_portable_pooling_equals_torchs(shape):
    maps = torch.randn(1, 2, *shape)
    grid = average_to_grid(maps.permute(0, 2, 3, 1), 8).permute(0, 3, 1, 2)
    torch.testing.assert_close(grid, F.adaptive_avg_pool2d(maps, 8))


def test_hub_models_are_fetched_at_a_fixed_revision(monkeypatch):
    monkeypatch.setattr('huggingface_hub.try_to_load_from_cache', lambda *_, revision: None)
    monkeypatch.setattr('huggingface_hub.hf_hub_download', lambda *names, revision: revision)
    sources = [
        load_config(CONFIG).detector.backbone.source,
        load_config(CONFIG, detector='detr').detector.source,
        'sentence-transformers/all-MiniLM-L6-v2',
    ]
    assert [len(hub.model_file(source, 'a')) for source in sources] == [40] * 3
    assert hub.model_file('me/mine@v2', 'a') == 'v2'


@pytest.mark.skipif(os.name == 'nt', reason='Windows has no SIGINT for a child process')
def test_ctrl_c_says_how_to_resume(sample_root, tmp_path):
    flags = [*tiny_flags(sample_root), 'train_cfg.min_iters=9999', 'train_cfg.max_iters=9999']
    command = [
        sys.executable,
        '-u',
        'tools/train.py',
        'lite_vg.py',
        '--device',
        'cpu',
        '--work-dir',
        tmp_path,
        *flags,
    ]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    # A background job inherits an ignored SIGINT.
    with subprocess.Popen(
        command, cwd=ROOT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        next(line for line in process.stdout if 'Hooks will be executed' in line)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, 'Traceback' in errors) == (130, False)
    assert 'python tools/train.py lite_vg.py --device cpu' in errors
    assert errors.endswith('train_cfg.max_iters=9999 --resume\n')


def test_adamw_spares_the_trained_frequency_table(sample_root, tmp_path):
    run_training(tiny_config(sample_root, tmp_path, config='resample_motif_vg.py'))
    saved = Checkpoint.read(tmp_path / 'pretrain/latest.safetensors')
    # No scene has two tables, so that row gets no gradient: only decay could move it.
    unseen = 0.3 * (F.one_hot(torch.tensor(9)) + 1e-3).log()
    torch.testing.assert_close(saved.weights['frequency_bias.table'][0], unseen)
    groups = saved.training['optimizer']['param_groups']
    assert [group['weight_decay'] for group in groups[:2]] == [0.1, 0]
