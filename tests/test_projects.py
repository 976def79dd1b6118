import os
import shutil

import numpy as np
import pytest
import torch

from mmsgg.apis import run_training
from mmsgg.config import load_config
from mmsgg.models.task_modules.pairs import all_pairs

from .helpers import (
    CONFIG,
    ROOT,
    assert_learned,
    batch_of,
    build_model,
    python,
    random_graph,
    tiny_config,
    tiny_flags,
)
from .test_configs import ONE_STEP

EXAMPLE = ROOT / 'projects/example_head/configs/product_vg.py'
GPSNET = ROOT / 'projects/gpsnet/configs/gpsnet_vg.py'
CASES = [(config, task) for config in (EXAMPLE, GPSNET) for task in ('predcls', 'sgcls', 'sgdet')]


@pytest.mark.parametrize(
    ('config', 'task'),
    [*CASES, (GPSNET.with_name('resample_gpsnet_vg.py'), None)],
    ids=lambda part: getattr(part, 'stem', part),
)
def test_a_project_gets_every_task_and_method(config, task, sample_root, tmp_path):
    scores = run_training(tiny_config(sample_root, tmp_path, ONE_STEP, config, task=task))
    assert ('mAP' in scores) == (task == 'sgdet')
    if task != 'sgdet':  # after one step, a detector finds no annotated pair
        assert_learned(tmp_path, steps=1)


def test_a_packaged_base_equals_the_file():
    ours, base = (load_config(path).to_dict() for path in (EXAMPLE, CONFIG))
    base['model']['relation_head']['type'] = 'ProductHead'
    assert ours == base | {key: ours[key] for key in ('custom_imports', 'work_dir')}
    for name in ('motif_vg.py', 'mmsgg::stsgg/motif_vg.py'):
        assert load_config(name).to_dict() == load_config(CONFIG).to_dict()


@pytest.mark.parametrize('copied', [False, True])
def test_the_example_trains_and_predicts_from_any_folder(copied, sample_root, tmp_path):
    config, module = EXAMPLE, 'projects.example_head'
    if copied:
        config = shutil.copytree(EXAMPLE.parents[1], tmp_path / 'mine') / 'configs/product_vg.py'
        config.write_text(config.read_text().replace(module, module := 'mine'))
    options = dict(cwd=tmp_path, env={k: v for k, v in os.environ.items() if k != 'PYTHONPATH'})
    result = python(ROOT / 'tools/train.py', config, *tiny_flags(sample_root), **options)
    assert 'Self-training by predicate' in result.stdout, result.stderr
    if copied:
        data = next(sample_root.glob('*_40_9_11_*'))
        predict = [
            ROOT / 'tools/predict.py',
            'work_dirs/product_vg',
            data / 'val/1.png',
            '--boxes',
            data / 'val.json',
        ]
        assert "'ProductHead', which is not registered" in python(*predict, **options).stderr
        assert 'Wrote 1 graph' in python(*predict, '--imports', module, **options).stdout


@torch.no_grad()
def test_gpsnets_messages_equal_the_dense_form():
    head = build_model(config=GPSNET).relation_head
    batch = batch_of([random_graph(np.random.default_rng(0), n, 0) for n in (4, 1, 3)])
    pairs = all_pairs(batch)[1:]
    objects, keys, scores = (
        3 * torch.randn(8, 192),
        torch.randn(len(pairs), 48),
        torch.full((8, 8), -torch.inf),
    )
    for (i, j), key in zip(pairs, keys, strict=True):
        scores[i, j] = head.score(
            head.as_subject(objects[i]) * head.as_object(objects[j]) * key
        ).mean()
    attention, values = scores.softmax(1).nan_to_num(), head.value(objects)
    expected = torch.cat([attention @ values, attention.T @ values], 1)
    torch.testing.assert_close(head.pass_messages(objects, keys, pairs), expected)
