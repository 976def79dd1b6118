"""Kills, a full disk, runs that cannot learn, and runs side by side."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mmsgg.apis import run_training
from mmsgg.config import build_dataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError, read_json

from ..helpers import CONFIG, ROOT, python, tiny_config, tiny_flags


def assert_equal_weights(a, b):
    a, b = Checkpoint.read(a).weights, Checkpoint.read(b).weights
    assert a.keys() == b.keys()
    assert [key for key in a if not torch.equal(a[key], b[key])] == []


def test_twenty_kills_change_nothing(tmp_path):
    # A process that has used several threads, or a GPU, cannot fork.
    env = os.environ | {'OMP_NUM_THREADS': '1', 'CUDA_VISIBLE_DEVICES': ''}
    result = python('-m', 'tests.engine.killing', tmp_path, 20, env=env)
    assert result.returncode == 0, result.stderr
    runs = list(tmp_path.glob('killed*'))
    assert runs
    for run in runs:
        for name in ('model.safetensors', 'self_train/latest.safetensors'):
            assert_equal_weights(run / name, tmp_path / 'whole' / name)
        assert read_json(run / 'metrics.json') == read_json(tmp_path / 'whole/metrics.json')
        assert not list(run.glob('*train/.*.partial'))


def test_a_full_disk_leaves_the_last_good_checkpoint(trained, sample_root, tmp_path, monkeypatch):
    resource = pytest.importorskip('resource')
    limits, write = resource.getrlimit(resource.RLIMIT_FSIZE), Checkpoint.write

    def until_full(self, path):
        if self.info['iter'] == 8:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            write(self, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN  # so writing fails as on a full disk
    cfg = tiny_config(sample_root, tmp_path, {'resume': True})
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r'write .*pretrain'):
        patch.setattr(Checkpoint, 'write', until_full)
        run_training(cfg)
    assert Checkpoint.read(tmp_path / 'pretrain/latest.safetensors').info['iter'] == 4
    assert not list(tmp_path.glob('*/.*'))
    assert run_training(cfg) == trained[1]


def test_a_run_without_positive_pairs_stops_at_once(sample_root, tmp_path):
    options = {'model.pair_sampler.max_annotated': 0, 'train_cfg.max_iters': 999}
    with pytest.raises(InputError, match=r'first 20 steps of .*pretrain had no annotated pair'):
        run_training(tiny_config(sample_root, tmp_path, options, detector='layout'))


def test_two_runs_fill_one_cache_at_the_same_time(tmp_path):
    build_dataset(tiny_config(tmp_path, '')).split('train')

    def train(name):
        return python(
            ROOT / 'tools/train.py', CONFIG, '--work-dir', tmp_path / name, *tiny_flags(tmp_path)
        )

    with ThreadPoolExecutor(2) as pool:
        assert [result.returncode for result in pool.map(train, 'ab')] == [0, 0]
    assert_equal_weights(tmp_path / 'a/model.safetensors', tmp_path / 'b/model.safetensors')
    assert len(list(tmp_path.glob('cache/Crop*/*/*'))) == 60


def test_a_test_says_when_recall_is_saturated(trained):
    cfg, scores = trained
    counts = [
        len(s.graph.boxes) for s in build_dataset(cfg).split('test') if len(s.graph.relations)
    ]
    assert scores['saturated@20'] == pytest.approx(100 * sum(n <= 5 for n in counts) / len(counts))
    page = (ROOT / cfg.work_dir / 'report.html').read_text(encoding='utf-8')
    assert re.search(r'Recall is saturated from K = [25]0', page)
