"""Runs with a detector stage, a relabelling stage, calibrated thresholds and a plateau schedule."""

import copy
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from mmsgg.apis import compare, evaluate, run_test, run_training
from mmsgg.config import build_dataset
from mmsgg.engine import CATMHook
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.relations import read_relations
from mmsgg.utils import InputError

from ..helpers import HEADS, ROOT, assert_learned, tiny_config
from .test_training import assert_same_weights, first_runner, interrupted

STSGG, BASELINES = ROOT / 'configs/stsgg', ROOT / 'configs/baselines'


def test_sgdet_learns_on_a_frozen_detector(detected):
    cfg, scores = detected
    assert scores['mAP'] > 20
    assert scores['R@50'] > 10
    first, last = (
        Checkpoint.read(Path(cfg.work_dir, stage, 'best.safetensors')) for stage in cfg.stages
    )
    assert all(torch.equal(last.weights[key], value) for key, value in first.weights.items())


def predictions(cfg, folder, **options):
    cfg, model = copy.deepcopy(cfg), Path(cfg.work_dir, 'model.safetensors')
    cfg.merge_from_dict(dict(options, work_dir=str(folder)))
    return run_test(cfg, model, str(folder / 'out.json')), json.loads(
        (folder / 'out.json').read_text()
    )


def test_sgdet_sees_no_test_box_at_any_batch_size_cached_or_not(detected, tmp_path):
    cfg, scores = detected
    root = build_dataset(cfg).root
    same, expected = predictions(cfg, tmp_path / 'a')
    assert same == scores
    assert (
        evaluate(root / 'test.json', tmp_path / 'a/out.json', detection=True)['mAP']
        == scores['mAP']
    )

    coco = json.loads((root / 'test.json').read_text()) | {'annotations': [], 'rel_annotations': []}
    (tmp_path / 'test.json').write_text(json.dumps(coco))
    (tmp_path / 'test').symlink_to(root / 'test')
    bare = dict(dataset=dict(_delete_=True, type='CocoDataset', data_root=str(tmp_path)))
    assert predictions(cfg, tmp_path / 'b', **bare)[1] == expected

    options = {'detector.cached': False, 'test_dataloader.batch_size': 1}
    for ours, theirs in zip(predictions(cfg, tmp_path / 'c', **options)[1], expected, strict=True):
        assert ours['labels'] == theirs['labels']
        np.testing.assert_allclose(ours['bboxes'], theirs['bboxes'], atol=1e-3)
        np.testing.assert_allclose(ours['relations'][0], theirs['relations'][0], rtol=2e-2)


@pytest.mark.parametrize('task', ['predcls', 'sgcls', 'sgdet'])
def test_a_trained_detector_serves_other_runs_uncached(detected, sample_root, tmp_path, task):
    options = {
        'detector_from': str(Path(detected[0].work_dir, 'model.safetensors')),
        'detector.cached': False,
        'optim_wrapper.type': 'BFloat16OptimWrapper',
        'train_cfg.max_iters': 2,
    }
    cfg = tiny_config(
        sample_root, tmp_path, options, HEADS['bgnn_gsl'], task=task, detector='tiny_rcnn'
    )
    run_training(cfg)
    ours, theirs = (
        Checkpoint.read(Path(c.work_dir, 'model.safetensors')) for c in (cfg, detected[0])
    )
    for key in (key for key in theirs.weights if key.startswith('detector.')):
        assert torch.equal(ours.weights[key], theirs.weights[key]), key
    assert not (tmp_path / 'detector').exists()


def test_a_two_stage_detector_trains_in_mixed_precision(sample_root, tmp_path):
    options = {'optim_wrapper.type': 'BFloat16OptimWrapper', 'train_cfg.max_iters': 2}
    config = ROOT / 'configs/detectors/detr_vg.py'
    run_training(tiny_config(sample_root, tmp_path, options, config))
    assert_learned(tmp_path, steps=2)


def test_a_detector_without_weights_or_as_a_whole_model_is_refused(detected, sample_root, tmp_path):
    cfg = tiny_config(sample_root, tmp_path, task='sgdet')
    with pytest.raises(InputError, match='alone, for --cfg-options detector_from'):
        run_test(cfg, Path(detected[0].work_dir, 'detector/best.safetensors'))
    del cfg.stages['detector']
    with pytest.raises(InputError, match="needs weights for the dataset's classes"):
        run_training(cfg)


def test_relabelling_changes_the_training_split_alone(sample_root, tmp_path, monkeypatch):
    seen = {}

    def look(_, runner, **kwargs):
        seen[runner.cfg.stage] = runner, runner.model.relation_head.classify.weight.clone()

    monkeypatch.setattr(CATMHook, 'before_train', look)
    cfg = tiny_config(sample_root, tmp_path, config=BASELINES / 'reweight_ietrans_motif_vg.py')
    run_training(cfg)
    dataset, (teacher, _), (student, start) = build_dataset(cfg), *seen.values()
    for split in ('val', 'test'):
        assert (
            getattr(student, f'{split}_dataloader').dataset.graphs.digest()
            == dataset.split(split).digest()
        )
    original, new = (
        dataset.statistics.predicate_counts,
        student.train_dataloader.dataset.graphs.predicate_counts(),
    )
    assert new.sum() > original.sum()
    assert np.array_equal(student.model.statistics.predicate_counts, original)
    assert student.model.debiasers[0].class_weights[0].item() == pytest.approx(
        np.median(new[new > 0]) / new[0]
    )
    assert not teacher.model.debiasers
    assert torch.equal(start, seen['relabel'][1])  # from scratch, not from the teacher
    with pytest.raises(InputError, match='made for other annotations'):
        read_relations(tmp_path / 'relabel/relations.json', dataset.split('val'))


@pytest.mark.parametrize(
    'config', ['bgnn_itrans_gsl_vg.py', 'vctree_resample_vg.py', 'ablations/motif_adaptive_vg.py']
)
def test_resuming_elsewhere_repeats_an_unbroken_run(config, sample_root, tmp_path, monkeypatch):
    whole, broken, moved = (
        tiny_config(sample_root, tmp_path / name, {'train_cfg.max_iters': 6}, STSGG / config)
        for name in 'abc'
    )
    run_training(whole)
    interrupted(broken, monkeypatch, 'self_train', 3)
    moved.resume = str(tmp_path / 'b/self_train/latest.safetensors')
    run_training(moved)
    assert_same_weights(*(tmp_path / name / 'self_train/latest.safetensors' for name in 'ac'))


def test_resampling_repeats_images_without_lengthening_the_schedule(sample_root, tmp_path):
    cfg = tiny_config(sample_root, tmp_path, config=BASELINES / 'resample_motif_vg.py')
    runner = first_runner(cfg)
    loader = runner.train_dataloader
    sampler, repeats = loader.sampler, loader.dataset.repeats
    assert len(sampler) == len(repeats) < repeats.sum()
    assert np.array_equal(np.bincount(list(islice(sampler, repeats.sum()))), repeats)


def test_fixed_thresholds_come_from_the_validation_images(sample_root, tmp_path):
    run_training(
        tiny_config(sample_root, tmp_path, config=STSGG / 'ablations/motif_constant_vg.py')
    )
    weights = Checkpoint.read(tmp_path / 'self_train/latest.safetensors').weights
    (threshold,) = weights['pseudo_labeller.policy.thresholds'].unique()
    assert 0 < threshold < 1


def test_a_stalled_score_lowers_the_rate_and_then_ends_the_stage(sample_root, tmp_path):
    plateau = dict(type='PlateauLR', factor=0.1, patience=1, threshold=100, max_decays=2)
    options = {'param_scheduler': [plateau], 'train_cfg.validations': 12}
    run_training(tiny_config(sample_root, tmp_path, options, BASELINES / 'plain_motif_vg.py'))
    last = Checkpoint.read(tmp_path / 'pretrain/latest.safetensors')
    assert last.info['iter'] == 5
    assert last.training['optimizer']['param_groups'][0]['lr'] == pytest.approx(4e-5)


def test_comparing_skips_finished_runs_and_refuses_changed_ones(sample_root, tmp_path):
    def configs(steps):
        options = {'train_cfg.max_iters': steps}
        return {
            name: tiny_config(sample_root, '', options, BASELINES / f'{name}_motif_vg.py')
            for name in ('plain', 'reweight')
        }

    compare(configs(3), [1], tmp_path)
    first = tmp_path / 'plain/seed_1/model.safetensors'
    written = first.stat().st_mtime_ns
    table = compare(configs(3), [1, 2], tmp_path, ['R@20'])
    assert first.stat().st_mtime_ns == written
    assert (tmp_path / 'table.md').read_text().strip() == table
    a, b = sorted(json.loads(f.read_text())['R@20'] for f in tmp_path.glob('plain/*/metrics.json'))
    cells = [cell.strip() for cell in table.splitlines()[2].split('|')[1:-1]]
    assert cells == ['plain', '2', f'{(a + b) / 2:.1f} ± {(b - a) / 2**0.5:.1f}']
    with pytest.raises(InputError, match='max_iters was 3 and is now 4'):
        compare(configs(4), [1], tmp_path)
