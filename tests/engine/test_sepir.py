"""SePiR's stages, limited labels and the plots, on the sample."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmsgg.apis import plot_runs, run_training
from mmsgg.config import build_dataset
from mmsgg.datasets import ImageFolderDataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError

from ..helpers import ROOT, dump, tiny_config
from ..models.test_pretraining import PRETRAINERS
from .test_training import assert_same_weights, interrupted

SEPIR, ALONE = ROOT / 'configs/sepir/sepir_stsgg_vg.py', ROOT / 'configs/sepir/encoder_images.py'
ENCODER = 'pretrain_encoder/best.safetensors'


def weights(path, prefix):
    saved = Checkpoint.read(path).weights
    return {k.removeprefix(prefix): v for k, v in saved.items() if k.startswith(prefix)}


@pytest.fixture(scope='module')
def sepir(sample_root, tmp_path_factory):
    cfg = tiny_config(sample_root, tmp_path_factory.mktemp('sepir'), config=SEPIR)
    run_training(cfg)
    return cfg, Path(cfg.work_dir)


def test_the_frozen_parts_stay_as_pretrained(sepir):
    first, last = sepir[1] / ENCODER, sepir[1] / 'model.safetensors'
    for before, after in (
        ('detector.',) * 2,
        ('pretrainer.network.encoder.', 'relation_head.encoder.'),
    ):
        assert weights(first, before)
        torch.testing.assert_close(weights(first, before), weights(last, after), rtol=0, atol=0)


def test_pretraining_reads_no_relation(sepir, sample_root, tmp_path):
    root = build_dataset(sepir[0]).root
    coco = json.loads((root / 'train.json').read_text())
    dump(tmp_path / 'train.json', coco | {'rel_annotations': [], 'rel_categories': []})
    for name in ('train', 'val.json', 'test.json'):
        (tmp_path / name).symlink_to(root / name)
    dataset = dict(_delete_=True, type='CocoDataset', data_root=str(tmp_path))
    cfg = tiny_config(sample_root, tmp_path / 'run', config=ALONE)
    cfg.merge_from_dict({'dataset': dataset})
    assert run_training(cfg) == {}
    torch.testing.assert_close(
        *(weights(run / ENCODER, '') for run in (sepir[1], tmp_path / 'run')), rtol=0, atol=0
    )


def test_resuming_inside_pretraining_repeats_an_unbroken_run(sample_root, tmp_path, monkeypatch):
    config = SEPIR.parent / 'ablations/sepir_moco_vg.py'
    whole, broken = (tiny_config(sample_root, tmp_path / name, config=config) for name in 'ab')
    run_training(whole)
    interrupted(broken, monkeypatch, 'pretrain_encoder', 6)
    broken.resume = True
    run_training(broken)
    assert_same_weights(*(tmp_path / name / 'model.safetensors' for name in 'ab'))


@pytest.mark.parametrize('name', PRETRAINERS)
def test_a_pretrainer_learns_and_does_not_collapse(name, sample_root, tmp_path):
    options = {
        'stages.pretrain_encoder.pretraining': dict(pretrainer=dict(type=name), max_pairs=96),
        'stages.pretrain_encoder.train_dataloader.batch_size': 8,
        'train_cfg.max_iters': 300,
        'default_hooks.logger.interval': 20,
        'log_processor.window_size': 20,
    }
    run_training(tiny_config(sample_root, tmp_path, options, ALONE))
    lines = next(tmp_path.glob('*/*/vis_data/scalars.json')).read_text().splitlines()
    *earlier, last = map(json.loads, lines)
    # MoCo's loss first rises, while real keys replace its random queue.
    assert last['loss'] < 0.95 * max(row['loss'] for row in earlier)
    assert last['spread'] > 0.15
    assert last['rank'] > 2  # a collapsed encoder has 1


def test_pretraining_on_a_plain_folder(sepir, sample_root, tmp_path):
    folder = shutil.copytree(build_dataset(sepir[0]).root / 'train', tmp_path / 'photos/a b')
    stage = {'images': str(folder.parent), 'pretraining.min_confidence': 1e-4}
    options = {f'stages.pretrain_encoder.{key}': value for key, value in stage.items()}
    with pytest.raises(InputError, match='need a trained detector'):
        run_training(tiny_config(sample_root, tmp_path / 'a', options, SEPIR))
    options['train_cfg.max_iters'] = 2
    run_training(tiny_config(sample_root, tmp_path / 'b', options, SEPIR, task='sgdet'))

    # The same without any dataset, and then on its result.
    options['detector_from'] = str(tmp_path / 'b/model.safetensors')
    del options['stages.pretrain_encoder.images']
    alone = tiny_config(sample_root, tmp_path / 'c', options, ALONE, detector='tiny_rcnn')
    alone.dataset = dict(type='ImageFolderDataset', data_root=str(folder.parent))
    run_training(alone)
    assert_same_weights(tmp_path / 'b' / ENCODER, tmp_path / 'c/model.safetensors')
    options = {'encoder_from': str(tmp_path / 'c/model.safetensors'), 'train_cfg.max_iters': 2}
    later = tiny_config(sample_root, tmp_path / 'd', options, SEPIR, task='sgdet')
    assert list(later.stages) == ['pretrain', 'self_train']
    run_training(later)
    assert_same_weights(*(tmp_path / name / 'model.safetensors' for name in 'bd'))


def test_a_folder_is_read_upright_and_without_hidden_files(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new('RGB', (30, 20)).save(tmp_path / 'b.JPG', exif=exif)
    Image.new('L', (8, 9)).save(tmp_path / 'a.png')
    for name in ('._a.png', 'notes.txt'):
        (tmp_path / name).write_text('no image')
    dataset = ImageFolderDataset(str(tmp_path), str(tmp_path / '.cache'))
    assert [(s.image_id, s.size) for s in dataset.split('train')] == [
        ('a.png', (8, 9)),
        ('b.JPG', (20, 30)),
    ]
    (tmp_path / 'c.png').write_text('no image')
    with pytest.raises(InputError, match=r'c\.png cannot be read'):
        ImageFolderDataset(str(tmp_path), str(tmp_path / '.cache')).split('train')


def test_what_sepir_cannot_use_is_refused(sepir, trained, sample_root, tmp_path):
    with pytest.raises(InputError, match='this detector has none'):
        run_training(tiny_config(sample_root, tmp_path, config=SEPIR, detector='layout'))
    options = {'encoder_from': str(Path(trained[0].work_dir, 'model.safetensors'))}
    with pytest.raises(InputError, match='holds no relational encoder'):
        run_training(tiny_config(sample_root, tmp_path, options, SEPIR))


def test_limited_labels_are_nested_and_hidden_from_the_statistics(sample_root):
    def limited(share, seed=1):
        options = {'labelled_share': share, 'randomness.seed': seed}
        return build_dataset(tiny_config(sample_root, '', options))

    few, more, whole = (limited(share) for share in (0.1, 0.5, None))
    a, b, c = (set(dataset.split('train').related_images()) for dataset in (few, more, whole))
    assert a < b < c
    assert (len(a), len(b)) == (round(0.1 * len(c)), round(0.5 * len(c)))
    assert a != set(limited(0.1, seed=2).split('train').related_images())
    kept = [whole.split('train')[i].graph.relations for i in sorted(a)]
    assert np.array_equal(few.split('train').relations, np.concatenate(kept))
    assert few.statistics.predicate_counts.sum() == sum(map(len, kept))
    assert np.array_equal(few.split('train').boxes, whole.split('train').boxes)
    assert few.split('val').digest() == whole.split('val').digest()
    with pytest.raises(InputError, match='labelled_share is 5'):
        limited(5)


def test_plots_show_the_runs_scores(sepir, trained, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(
        'matplotlib.figure.Figure.savefig', lambda self, *a, **k: figures.append(self)
    )
    odd = shutil.copytree(sepir[1], tmp_path / r'_$\x$/seed_1').parent
    plot_runs([trained[0].work_dir, odd], tmp_path, k=20)
    (trade_off,), (recalls, counts) = (figure.axes for figure in figures)
    scores = trained[1]
    assert trade_off.lines[1].get_xydata().tolist() == [[scores['R@20'], scores['mR@20']]]
    commonest = counts.get_xticklabels()[0].get_text()
    assert recalls.patches[0].get_height() == scores[f'R@20/{commonest}']
    assert (
        counts.patches[0].get_height()
        == build_dataset(trained[0]).statistics.predicate_counts.max()
    )
    assert figures[0].legends[0].get_texts()[1].get_text() == odd.name
    monkeypatch.undo()
    assert all(Image.open(path).width > 500 for path in plot_runs([odd], tmp_path))
    with pytest.raises(InputError, match='no finished run'):
        plot_runs([tmp_path], tmp_path)
