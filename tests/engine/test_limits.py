"""Vocabularies and images at the stated limits."""

import numpy as np
import pytest
import torch

from mmsgg.apis import run_training
from mmsgg.models.task_modules import pairs
from mmsgg.models.task_modules.pairs import PairSampler, in_batches
from mmsgg.utils import InputError

from ..helpers import (
    HEADS,
    ROOT,
    batch_of,
    build_model,
    dump,
    own_config,
    python,
    random_graph,
    scenes,
)

MEASURE = """
import sys, torch
from pathlib import Path
from mmsgg.apis import run_training
from mmsgg.utils.devices import peak_memory
from tests.helpers import own_config
run_training(own_config(sys.argv[1], Path(sys.argv[1], 'run'), {'device': 'cpu'}, sys.argv[2]))
print(peak_memory(torch.device('cpu')) / 1e9)
"""


def crowded(folder, boxes, images, classes=3, predicates=4):
    """Small training and validation files, and a test file of crowded images."""
    rng = np.random.default_rng(0)
    for seed, split in enumerate(('train', 'val', 'test')):
        coco = scenes(range(images if split == 'test' else 8), seed)
        coco['categories'] += [dict(id=k + 1, name=f'c{k}') for k in range(3, classes)]
        coco['rel_categories'] += [dict(id=k + 1, name=f'p{k}') for k in range(4, predicates)]
        coco['annotations'] += [
            dict(
                id=1000 + k, image_id=k % images, category_id=1, bbox=rng.uniform(1, 99, 4).tolist()
            )
            for k in range((boxes - 4) * images * (split == 'test'))
        ]
        dump(folder / f'{split}.json', coco)
    return folder


def peak_gb(folder, config):
    result = python('-c', MEASURE, folder, config, cwd=ROOT, timeout=3000)
    assert result.returncode == 0, result.stderr
    return float(result.stdout.split()[-1])


def test_the_vocabulary_of_vg_1800_trains_without_a_frequency_table(tmp_path):
    assert peak_gb(crowded(tmp_path, 4, 4, 70_098, 1807), 'lite_vg.py') < 2
    with pytest.raises(InputError, match=r'frequency table for 70,098 classes'):
        run_training(own_config(tmp_path, tmp_path / 'motif', config='plain_motif_vg.py'))


@pytest.mark.slow
@pytest.mark.parametrize('config', ['lite_vg.py', 'plain_bgnn_vg.py'])
def test_sixteen_images_of_a_thousand_boxes_are_tested_within_4_gb(tmp_path, config):
    assert peak_gb(crowded(tmp_path, 1000, 16, 150, 50), config) < 4


@pytest.mark.parametrize(
    ('config', 'limit'),
    [
        ('plain_dtrans_vg.py', '200'),
        (ROOT / 'projects/gpsnet/configs/gpsnet_vg.py', r'\d+ within 4 GB'),
    ],
)
def test_a_head_that_cannot_take_them_is_refused_before_training(tmp_path, config, limit):
    with pytest.raises(
        InputError, match=rf'test.json: image 0 has 1,000 boxes, .* at most {limit}'
    ):
        run_training(own_config(crowded(tmp_path, 1000, 1), tmp_path / 'run', config=config))
    assert not list(tmp_path.glob('run/*/*.safetensors'))


def test_a_batch_ends_where_its_pairs_would_not_fit():
    assert list(in_batches(range(7), [2, 2, 2, 2, 9, 3, 4], 3, 20)) == [[0, 1, 2], [3], [4], [5, 6]]


@pytest.mark.parametrize('task', ['predcls', 'sgcls'])
@pytest.mark.parametrize('head', ['bgnn', 'bgnn_gsl', 'hetsgg'])
@torch.no_grad()
def test_messages_pass_alike_in_chunks(head, task, monkeypatch):
    types = {'model.relation_head.entity_types': {'a': ['c0']}} if head == 'hetsgg' else None
    model, rng = (
        build_model(task, options=types, config=HEADS[head]).eval(),
        np.random.default_rng(0),
    )
    batch = batch_of([random_graph(rng, n, 0) for n in (9, 1, 6)])
    whole = model.infer(batch, keep=True)
    monkeypatch.setattr(pairs, 'PAIR_CHUNK', 17)
    torch.testing.assert_close(model.infer(batch, keep=True)[1:], whole[1:], atol=1e-4, rtol=1e-4)


def test_a_crowded_image_is_sampled_like_any_other():
    rng = np.random.default_rng(0)
    batch = batch_of([random_graph(rng, 5, 3), random_graph(rng, 1000, 30)])
    chosen, labels = PairSampler(64, 48)(batch, 4)
    related = {(s, o) for s, o, _ in batch.relations.tolist() if s != o}
    assert set(map(tuple, chosen[labels < 4].tolist())) == related
    assert batch.images[chosen.unique(dim=0)].T.tolist() == [[0] * 20 + [1] * 64] * 2
    assert chosen[20:].float().mean() == pytest.approx(505, abs=90)
