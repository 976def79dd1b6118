"""The pretrained model, on the models of the hub and on real photos in the public domain."""

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from mmsgg.apis import SceneGraphInferencer, evaluate, run_test, run_training
from mmsgg.config import build_dataset, load_config, model_config
from mmsgg.datasets import read_coco
from mmsgg.evaluation.calibration import best_threshold, fit_calibration
from mmsgg.inference.merging import Merger
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models import word_vectors
from mmsgg.models.detectors import TransformersDetector, hub
from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.utils import InputError
from mmsgg.utils.hub import PRETRAINED, load_pretrained

from .helpers import ROOT, batch_of, dump, graph, python, scenes, tiny_config

BLANK = Image.new('RGB', (640, 480), 'grey')
RIDER = [[250, 60, 370, 330], [150, 180, 500, 460], [285, 55, 335, 95]]
NAMES = ['person', 'horse', 'hat']


@pytest.fixture(scope='module')
def model():
    return SceneGraphInferencer(device='cpu')


def triplets(model, *arguments, **options):
    return {' '.join(row) for row in model(*arguments, **options)[0]['triplets']}


def test_the_command_needs_only_a_photo(tmp_path):
    Image.fromarray(skimage.data.coffee()).save(tmp_path / 'coffee.jpg')
    BLANK.save(tmp_path / 'blank.png')
    result = python(ROOT / 'tools/predict.py', 'coffee.jpg', 'blank.png', cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert 'cup on plate' in result.stdout
    assert 'blank.png: no relation found' in result.stdout
    assert (tmp_path / 'work_dirs/predictions/coffee_graph.png').exists()
    assert PRETRAINED.stat().st_size < 10e6


def test_given_boxes_load_no_other_model(model, monkeypatch):
    monkeypatch.setattr(hub, 'load_network', None)
    monkeypatch.setattr(word_vectors, '_sentence_encoder', None)
    assert triplets(model, BLANK, RIDER, NAMES) == {'person riding horse', 'person wearing hat'}


def test_new_names_are_read_as_text(model):
    found = triplets(
        model,
        BLANK,
        RIDER,
        ['cowboy', 'pony', 'Stetson hat'],
        predicates='rides, wears',
        threshold=0,
    )
    assert found == {'cowboy rides pony', 'cowboy wears Stetson hat'}


def test_a_predicate_that_is_asked_for_alone_is_not_forced_on_a_pair(model):
    assert triplets(model, BLANK, RIDER, NAMES, predicates=['eating']) == set()
    assert triplets(model, BLANK, RIDER, NAMES, predicates=['riding']) == {'person riding horse'}


def test_the_order_of_the_names_changes_nothing(model):
    predicates = ['under', 'riding', 'wearing', 'near']
    a, b = (
        model(BLANK, RIDER, NAMES, predicates=p, raw=True)[0]
        for p in (predicates, predicates[::-1])
    )
    assert len(a['triplets']) == 6 * 4
    assert a['triplets'] == b['triplets']
    assert [row[3] for row in a['relations']] == pytest.approx(
        [row[3] for row in b['relations']], rel=1e-4
    )


def test_the_detector_finds_and_labels_what_it_is_asked_for(model):
    photo, names = skimage.data.chelsea(), 'dog, kitten, bus'
    (found,) = model(photo, classes=names, raw=True)
    assert found['label_names'][np.argmax(found['scores'])] == 'kitten'
    assert model(photo, [[0, 0, 420, 300]], classes=names)[0]['label_names'] == ['kitten']


@torch.no_grad()
def test_a_closed_set_detector_is_read_by_name():
    photo = Image.fromarray(skimage.data.coffee())
    names = Vocabulary.of(['unicorn', 'Cup'], ['on'])
    detector = TransformersDetector(names, 'sgdet', 'facebook/detr-resnet-50')
    outputs = detector(**detector.prepare(photo, np.empty((0, 4))))
    assert outputs['logits'][0].softmax(0)[1] > 0.9
    assert outputs['detections'][0].tolist() == pytest.approx([172, 18, 410, 305], abs=20)


def test_a_missing_model_is_named_with_the_way_to_supply_it():
    class Offline:
        def from_pretrained(*arguments, **options):
            raise OSError('no network')

    with pytest.raises(
        InputError, match=r'(?s)MMSGG_MODELS.*hf download google/owlvit-base-patch32'
    ):
        load_pretrained(Offline, 'google/owlvit-base-patch32')


def test_one_object_is_one_node_and_a_shirt_has_one_wearer():
    names = Vocabulary.of(['man', 'person', 'shirt', 'horse'], ['on', 'wearing', 'riding'])
    merger = Merger.of(names, 2 * np.eye(4))
    boxes = [[0, 0, 10, 30], [0, 0, 10, 22], [0, 5, 10, 28], [8, 0, 20, 30], [0, 20, 30, 50]]
    objects = graph(boxes, [0, 1, 2, 1, 3], [])
    objects.scores[:] = [0.9, 0.8, 1, 1, 1]
    assert merger.distinct(objects).tolist() == [True, False, True, True, True]
    rows = {
        (0, 2): [0, 0.9, 0],
        (2, 0): [0.7, 0, 0],  # the same fact from the other side
        (3, 2): [0, 0.6, 0],  # a second wearer
        (0, 4): [0.5, 0, 0.2],
        (3, 4): [0.3, 0, 0.01],
    }
    found = merger.graph(objects, np.array([*rows]), np.array([*rows.values()]), 9, brief=True)
    assert found.relations.tolist() == [[0, 2, 1], [0, 4, 2], [3, 4, 0]]
    assert found.relation_scores.tolist() == pytest.approx([0.81, 0.45, 0.3])


def test_calibration_recovers_the_curve_behind_the_hits():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.001, 1, 20_000)
    hits = rng.random(len(scores)) < 1 / (1 + np.exp(-0.8 * np.log(scores) - 1))
    assert fit_calibration(scores, hits)[:2] == pytest.approx((0.8, 1), abs=0.06)
    assert best_threshold(np.array([0.2, 0.9, 0.5, 0.1]), np.array([0, 1, 1, 0]), 3) == 0.5


def two_datasets(root, options):
    other = scenes(range(40), seed=1)
    for row, name in zip(
        other['rel_categories'], ['over', 'below', 'before', 'after'], strict=True
    ):
        row['name'] = name
    dump(root / 'a/train.json', scenes(range(40)))
    dump(root / 'b/train.json', other)
    parts = {name: dict(type='CocoDataset') for name in 'ab'}
    dataset = dict(_delete_=True, type='JoinedDataset', data_root=str(root), datasets=parts)
    own = {'dataset': dataset, 'work_dir': str(root / 'run'), 'cache_dir': str(root / 'cache')}
    return load_config('openvocab_pretrain.py', detector='layout', options=own | options)


def test_only_the_predicates_of_one_dataset_compete(tmp_path):
    cfg = two_datasets(tmp_path, {})
    dataset = build_dataset(cfg)
    train = dataset.split('train')
    assert train.vocabulary.predicates.count('below') == 2
    assert len(train) == sum(len(part.split('train')) for part in dataset.parts.values())
    assert np.array_equal(
        train.labels[train.all_relations()[:, 0]] // 3, train.relations[:, 2] // 4
    )
    supplied = dict(vocabulary=train.vocabulary, statistics=dataset.statistics)
    model = MODELS.build(model_config(cfg), default_args=supplied).eval()
    probs = (
        model.infer(batch_of([train[0].graph, train[len(train) - 1].graph])).logits[:, :-1].exp()
    )
    sums = probs.view(2, 12, 2, 4).sum(3).mean(1)
    torch.testing.assert_close(sums, torch.eye(2))


def test_pretraining_publishes_a_model_for_other_names(tmp_path):
    publishing = dict(classes=['mug', 'desk'], predicates=['over', 'under'], photos=None)
    options = {
        'train_cfg.max_iters': 60,
        'train_cfg.validations': 1,
        'train_dataloader.batch_size': 8,
        'stages.publish.publishing': publishing,
    }
    assert run_training(two_datasets(tmp_path, options))['R@20'] > 50  # chance has 25
    saved = Checkpoint.read(tmp_path / 'run/model.safetensors')
    assert saved.vocabulary.classes == ('mug', 'desk')
    assert saved.weights['relation_head.classify.names.table'].square().mean(
        1
    ).tolist() == pytest.approx([1, 1])


def test_fine_tuning_learns_new_predicates(sample_root, tmp_path):
    options = {'train_cfg.max_iters': 60, 'train_cfg.validations': 1}
    cfg = tiny_config(sample_root, tmp_path, options, 'openvocab_finetune.py', detector='layout')
    before = run_test(cfg, 'mmsgg::openvocab')['R@20']
    assert run_training(cfg)['R@20'] > before + 10


def test_real_layouts_are_read_better_than_by_their_frequencies(model, shared, tmp_path):
    data = shared / 'data/photos/val.json'
    graphs = read_coco(data)
    names = graphs.vocabulary
    samples = list(graphs)
    labels = [[names.classes[c] for c in sample.graph.labels] for sample in samples]
    images = [Image.new('L', sample.size) for sample in samples]
    records = model(
        images, [s.graph.boxes for s in samples], labels, predicates=names.predicates, raw=True
    )
    records = [r | {'image_id': s.image_id} for r, s in zip(records, samples, strict=True)]
    assert evaluate(data, dump(tmp_path / 'found.json', records))['R@50'] > 52
