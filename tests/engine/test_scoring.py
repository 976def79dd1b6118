"""A model is tested as it was saved, on images that it has not seen, and its scores say so."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.evaluator import BaseMetric

from mmsgg.apis import compare, evaluate, run_test, run_training
from mmsgg.config import build_dataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.registry import METRICS
from mmsgg.utils import InputError, read_json

from ..helpers import dump, own_config, scenes

RELEASED = Path(__file__).parents[1] / 'released'


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """The folder, with ``all.json`` and ``run``, and the scores of a model with adjusted logits."""
    folder = tmp_path_factory.mktemp('own')
    data, options = dump(folder / 'all.json', scenes(range(60))), {'model.debiasers.adjust.tau': 9}
    return folder, run_training(
        own_config(data, folder / 'run', options, 'logit_adjust_motif_vg.py')
    )


def scored_ids(model, data, work_dir):
    run_test(own_config(data, work_dir), model, str(out := work_dir / 'out.json'))
    return {record['image_id'] for record in read_json(out)}


def test_all_other_images_of_a_file_are_scored(run, tmp_path):
    model, dataset = (
        run[0] / 'run/model.safetensors',
        build_dataset(own_config(run[0] / 'all.json', tmp_path)),
    )
    held = {sample.image_id for sample in dataset.split('test')}
    for name, numbers, expected in (
        ('reordered', range(59, -1, -1), held),
        ('changed', range(20, 70), held - set(range(20)) | set(range(60, 70))),
        ('others', range(100, 140), set(range(100, 140))),
    ):
        assert (
            scored_ids(model, dump(tmp_path / f'{name}.json', scenes(numbers)), tmp_path / name)
            == expected
        )
    with pytest.raises(InputError, match='trained or validated on all 5 images'):
        scored_ids(
            model, dump(tmp_path / 'a.json', scenes(sorted(set(range(60)) - held)[:5])), tmp_path
        )


def test_a_fine_tuned_model_remembers_the_images_of_the_first(run, tmp_path):
    options = {'load_from': str(run[0] / 'run/model.safetensors')}
    data = dump(tmp_path / 'more.json', scenes(range(100, 130)))
    run_training(own_config(data, tmp_path / 'run', options, 'plain_motif_vg.py'))
    assert scored_ids(
        tmp_path / 'run/model.safetensors', run[0] / 'all.json', tmp_path / 'a'
    ) == scored_ids(options['load_from'], run[0] / 'all.json', tmp_path / 'b')


def test_a_model_of_format_1_is_never_tested_on_its_training_images(tmp_path):
    model = RELEASED / 'run_v1/pretrain/best.safetensors'
    then = {record['image_id'] for record in read_json(RELEASED / 'run_v1/tested.json')}
    data = dump(tmp_path / 'all.json', scenes(range(30)))
    assert scored_ids(model, data, tmp_path / 'same') == then
    with pytest.raises(InputError, match='does not record the images that it was trained on'):
        scored_ids(model, dump(tmp_path / 'b.json', scenes(range(29, -1, -1))), tmp_path / 'b')
    others = dump(tmp_path / 'test.json', scenes(range(50, 60)))
    assert scored_ids(model, others, tmp_path / 'c') == set(range(50, 60))


def released_config(data, work_dir):
    """The config of tests/released/run_v1, which was stopped after the second of its four steps."""
    options = {
        'model.relation_head': dict(hidden_dim=4, position_dim=2),
        'features.pair_dim': 4,
        'word_vectors.dim': 2,
        'train_cfg.max_iters': 4,
        'train_cfg.validations': 2,
        'resume': True,
    }
    return own_config(data, work_dir, options, 'dlfe_motif_vg.py')


def test_a_run_of_format_1_resumes_on_its_own_splits(tmp_path):
    folder = shutil.copytree(RELEASED / 'run_v1', tmp_path / 'a/seed_666')
    cfg = released_config(dump(tmp_path / 'all.json', scenes(range(30))), folder)
    with pytest.raises(InputError, match='held out other test images'):
        compare({'a': cfg}, [666], tmp_path)
    run_training(cfg)
    ours = Checkpoint.read(folder / 'pretrain/latest.safetensors')
    theirs = Checkpoint.read(RELEASED / 'run_v1/unbroken.safetensors')
    assert ours.info['iter'] == 4
    if not torch.cuda.is_available():  # a GPU draws other dropout masks
        table = 'frequency_bias.table'
        torch.testing.assert_close(ours.weights[table], theirs.weights[table], atol=1e-4, rtol=0)
    then = {record['image_id'] for record in read_json(RELEASED / 'run_v1/tested.json')}
    assert scored_ids(folder / 'model.safetensors', tmp_path / 'all.json', tmp_path / 'b') == then


@pytest.mark.parametrize('config', ['plain_motif_vg.py', 'logit_adjust_motif_vg.py', 'lite_vg.py'])
def test_a_model_is_tested_as_it_was_saved(run, tmp_path, config):
    cfg = own_config(run[0] / 'all.json', tmp_path, config=config)
    assert run_test(cfg, run[0] / 'run/model.safetensors') == run[1]


def test_an_option_changes_the_model_and_the_run_keeps_its_scores(run):
    folder, options = run[0] / 'run', {'model.debiasers.adjust.tau': 0}
    before = [(folder / name).read_bytes() for name in ('metrics.json', 'metrics.info.json')]
    cfg = own_config(run[0] / 'all.json', folder, options, 'plain_motif_vg.py')
    assert (scores := run_test(cfg, folder / 'pretrain/best.safetensors')) != run[1]
    assert before == [
        (folder / name).read_bytes() for name in ('metrics.json', 'metrics.info.json')
    ]
    (own,) = folder.glob('tests/*')
    info = read_json(own / 'metrics.info.json')
    assert read_json(own / 'metrics.json') == scores
    assert info['model_config']['debiasers']['adjust']['tau'] == 0
    assert (info['task'], info['split'], info['source']) == (
        'predcls',
        'test',
        str(run[0] / 'all.json'),
    )
    assert (info['model'], json.loads(before[1])['model']) == tuple(
        str(folder / name) for name in ('pretrain/best.safetensors', 'model.safetensors')
    )


def test_predictions_with_predicates_that_the_file_lacks_are_read(run, tmp_path):
    coco = scenes(range(100, 110))
    coco['rel_categories'] = coco['rel_categories'][:1]
    coco['rel_annotations'] = [row for row in coco['rel_annotations'] if row['predicate_id'] == 1]
    data, out = dump(tmp_path / 'test.json', coco), tmp_path / 'out.json'
    scores = run_test(own_config(data, tmp_path), run[0] / 'run/model.safetensors', str(out))
    assert evaluate(data, out)['ng-R@20'] == scores['ng-R@20'] > 0


@METRICS.register_module()
class NumPyMetric(BaseMetric):
    default_prefix = ''

    def process(self, data_batch, data_samples):
        self.results.extend(data_samples)

    def compute_metrics(self, results):
        return {'a': np.float32(0.5), 'b': np.int64(3), 'c': np.float64('nan'), 'd': torch.ones(2)}


def test_a_metric_may_return_numpy_numbers(run, tmp_path):
    metric = dict(type='NumPyMetric')
    options = {
        'val_evaluator': [metric],
        'test_evaluator': [metric],
        'default_hooks.checkpoint.watch': 'a',
    }
    run_training(own_config(run[0] / 'all.json', tmp_path, options))
    assert read_json(tmp_path / 'metrics.json') == {'a': 0.5, 'b': 3, 'c': None, 'd': [1, 1]}


def test_few_labels_move_neither_the_zero_shot_set_nor_the_groups(run, tmp_path):
    options = {'labelled_share': 0.05, 'train_cfg.max_iters': 30}
    scores = run_training(own_config(run[0] / 'all.json', tmp_path / 'run', options))
    cfg = own_config(run[0] / 'all.json', tmp_path / 'test')
    assert run_test(cfg, tmp_path / 'run/model.safetensors', str(tmp_path / 'out.json')) == scores
    train, test = (
        dump(tmp_path / f'{name}.json', scenes(s.image_id for s in build_dataset(cfg).split(name)))
        for name in ('train', 'test')
    )
    assert evaluate(test, tmp_path / 'out.json', train) == pytest.approx(scores)


def test_a_fault_in_a_list_is_found_before_training(run, tmp_path):
    options = {'test_evaluator.zero_shot': [['cup', 'abov', 'cat']]}
    with pytest.raises(InputError, match="no predicate 'abov'"):
        run_training(own_config(run[0] / 'all.json', tmp_path, options))
    assert not list(tmp_path.glob('*/*.safetensors'))


def test_the_validation_split_is_scored_and_its_file_gives_the_same_vrd_scores(run, tmp_path):
    cfg = own_config(run[0] / 'all.json', tmp_path, {'test_evaluator.vrd': True})
    out = tmp_path / 'out.json'
    scores = run_test(cfg, run[0] / 'run/model.safetensors', str(out), split='val')
    held = [sample.image_id for sample in build_dataset(cfg).split('val')]
    assert [record['image_id'] for record in read_json(out)] == held
    assert read_json(tmp_path / 'metrics.info.json')['split'] == 'val'
    again = evaluate(dump(tmp_path / 'val.json', scenes(held)), out, vrd=True)
    keys = [key for key in scores if key.startswith('vrd-')]
    assert [again[key] for key in keys] == [scores[key] for key in keys]
    assert (len(keys), scores['vrd-pred-ng-R@50']) == (12, 100)
