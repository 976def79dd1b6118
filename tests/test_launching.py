"""The distributed scripts, on CPU processes, and the wheel."""

import json
import os
import socket
import subprocess
import sys
import zipfile

import pytest

from .helpers import CONFIG, ROOT, python, tiny_flags

SPY = """
from pathlib import Path
from mmengine.hooks import Hook
from mmsgg.registry import HOOKS

@HOOKS.register_module()
class Spy(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch):
        if runner.rank == 1 and batch_idx % 2:  # one object, and so no pairs
            item = runner.train_dataloader.dataset[0]
            sample, tensors = item['data_samples'], item['inputs']
            sample.gt_instances = sample.gt_instances[:1]
            sample.gt_relations = sample.gt_relations[:0]
            tensors['objects'] = tensors['objects'][:1]
            data_batch.update(inputs=[tensors], data_samples=[sample])

    def after_train(self, runner):
        if labeller := runner.model.module.pseudo_labeller:
            assert labeller.counts.sum()
            Path(f'rank{runner.rank}').write_text(str(labeller.policy.thresholds.tolist()))
"""
# Starts two tasks, as Slurm would, and notes its own options.
SRUN = """#!/usr/bin/env bash
while [[ $1 != "$PYTHON" ]]; do echo "$1" >>options; shift; done
export SLURM_NTASKS=2 MASTER_ADDR=127.0.0.1
SLURM_PROCID=1 "$@" &
SLURM_PROCID=0 "$@" && wait $!
"""


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as free:
        return str(free.getsockname()[1])


def start(script, *arguments, cwd, **variables):
    env = os.environ | dict(
        PYTHON=sys.executable, CUDA_VISIBLE_DEVICES='', OMP_NUM_THREADS='1', PORT=free_port()
    )
    command = [ROOT / 'tools' / script, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=cwd, env=env | variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )


def finish(*processes):
    try:
        for process in processes:
            errors = process.communicate(timeout=300)[1]
            assert process.returncode == 0, errors.decode()
    finally:
        for process in processes:
            process.terminate()


def scores(folder):
    return json.loads((folder / 'metrics.json').read_text())


def test_two_nodes_share_the_thresholds_and_any_ranks_score_alike(sample_root, tmp_path):
    (tmp_path / 'spy.py').write_text(SPY)
    (tmp_path / 'spied.py').write_text(
        f"_base_ = {str(CONFIG)!r}\ncustom_imports = dict(imports=['spy'])\n"
        "custom_hooks = [dict(type='Spy')]\n"
    )
    flags = [*tiny_flags(sample_root), f'cache_dir={tmp_path}/cache']
    nodes = dict(NNODES='2', PORT=free_port(), cwd=tmp_path)
    finish(
        *(
            start(
                'dist_train.sh', 'spied.py', 1, '--work-dir', 'a b', *flags, NODE_RANK=rank, **nodes
            )
            for rank in '01'
        )
    )
    assert (tmp_path / 'rank0').read_text() == (tmp_path / 'rank1').read_text()

    # 11 test images divide by neither 2 nor 3.
    finish(
        start(
            'dist_test.sh',
            CONFIG,
            'a b/model.safetensors',
            3,
            '--work-dir',
            3,
            *flags,
            cwd=tmp_path,
        )
    )
    assert scores(tmp_path / '3') == pytest.approx(scores(tmp_path / 'a b'))


def test_slurm_gets_its_options_and_its_tasks_join(sample_root, tmp_path):
    (tmp_path / 'srun').write_text(SRUN)
    (tmp_path / 'srun').chmod(0o755)
    options = dict(
        cwd=tmp_path, PATH=f'{tmp_path}:{os.environ["PATH"]}', GPUS='2', SRUN_ARGS='--mem 1G'
    )
    flags = tiny_flags(sample_root)
    finish(start('slurm_train.sh', 'fast', 'my job', CONFIG, 'run', *flags, **options))
    assert (tmp_path / 'options').read_text().split('\n')[:8] == [
        '--partition',
        'fast',
        '--job-name',
        'my job',
        '--gres',
        'gpu:2',
        '--ntasks',
        '2',
    ]
    assert json.loads((tmp_path / 'run/run.json').read_text())['settings']['ranks'] == 2
    finish(
        start('slurm_test.sh', 'fast', 'job', CONFIG, 'run/model.safetensors', *flags, **options)
    )
    assert scores(tmp_path / 'work_dirs/motif_vg') == scores(tmp_path / 'run')


def test_a_wheel_runs_the_main_job_outside_the_checkout(sample_root, tmp_path):
    result = python('-m', 'build', '--no-isolation', '--outdir', tmp_path, ROOT, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    zipfile.ZipFile(next(tmp_path.glob('*.whl'))).extractall(site := tmp_path / 'site')
    assert 'mmsgg = mmsgg.__main__:main' in next(site.glob('*/entry_points.txt')).read_text()
    (site / 'mine.py').write_text("_base_ = 'mmsgg::stsgg/motif_vg.py'\n")
    # Python looks in the current folder first, so this is the wheel's package.
    result = python('-m', 'mmsgg', 'train', 'mine.py', *tiny_flags(sample_root), cwd=site)
    assert result.returncode == 0, result.stderr
    assert (site / 'work_dirs/mine/report.html').exists()
    listed = python('-m', 'mmsgg', '--help', cwd=site).stdout
    assert all(f'  {tool.stem} ' in listed for tool in ROOT.glob('tools/*.py'))
    assert python('-c', 'import mmsgg.config as c; print(c.CONFIGS)', cwd=site).stdout.startswith(
        str(site)
    )
