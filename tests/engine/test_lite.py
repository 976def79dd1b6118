"""The lite configs as whole runs: tuning, images without relations, hidden relations, ONNX."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

from mmsgg.apis import SceneGraphInferencer, export_onnx, run_test, run_training
from mmsgg.config import build_dataset
from mmsgg.datasets import CocoDataset
from mmsgg.datasets.unlabelled import unlabelled_images
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.utils import InputError

from ..helpers import dump, noise, scenes, small_coco, tiny_config

SELF_TRAIN = 'lite_self_train_vg.py'


@pytest.fixture(scope='module')
def balanced(sample_root, tmp_path_factory):
    options = {'train_cfg.max_iters': 60, 'stages.tune.tuning.strengths': [0.5, 4]}
    folder = tmp_path_factory.mktemp('lite')
    cfg = tiny_config(sample_root, folder, options, 'lite_balanced_vg.py', detector='layout')
    return cfg, run_training(cfg), folder / 'model.safetensors'


def test_the_tuned_strength_travels_with_the_weights(balanced, tmp_path):
    cfg, scores, path = balanced
    assert Checkpoint.read(path).weights['_debiasers.0.tuned'].item() in (0.5, 4)
    cfg = cfg.copy()
    cfg.work_dir = str(tmp_path)
    assert run_test(cfg, path) == scores


def test_onnx_gives_the_inferencers_triplets(balanced, tmp_path):
    out = tmp_path / 'model.onnx'
    assert export_onnx(balanced[2], out) < 1e-5
    session, inferencer = (
        onnxruntime.InferenceSession(out),
        SceneGraphInferencer(balanced[2], 'cpu'),
    )
    names = json.loads(session.get_modelmeta().custom_metadata_map['mmsgg'])
    boxes = np.random.default_rng(0).random((13, 2, 2), np.float32).cumsum(1).reshape(13, 4) * 40
    labels, size = np.arange(13) % 3, np.array([120, 90], np.float32)
    pairs, probs = session.run(None, dict(boxes=boxes, labels=labels, image_size=size))
    image, given = np.zeros((90, 120, 3), np.uint8), [names['classes'][k] for k in labels]
    (record,) = inferencer(image, boxes, given)
    best = probs[:, :-1].max(1)
    order = np.argsort(-best)[:20]
    expected = np.column_stack([pairs[order], best[order]])
    np.testing.assert_allclose(np.array(record['relations'])[:, [0, 1, 3]], expected, atol=1e-4)
    assert [t[1] for t in record['triplets']] == [
        names['predicates'][k] for k in probs[order, :-1].argmax(1)
    ]
    assert b'site-packages' not in out.read_bytes()


def test_onnx_takes_object_features_and_refuses_other_heads(sample_root, trained, tmp_path):
    run_training(tiny_config(sample_root, tmp_path, config='lite_vg.py', task='sgcls'))
    assert export_onnx(tmp_path, tmp_path / 'model.onnx') < 1e-5
    with pytest.raises(InputError, match='MotifHead; only the lite head'):
        export_onnx(trained[0].work_dir, tmp_path / 'other.onnx')


def test_a_resumed_run_keeps_its_teacher_and_its_unlabelled_images(
    sample_root, tmp_path, monkeypatch
):
    from mmsgg.models import SceneGraphModel

    options = {'labelled_share': 0.5, 'hidden_share': 0.3}
    whole, broken = (tiny_config(sample_root, tmp_path / n, options, SELF_TRAIN) for n in 'ab')
    run_training(whole)
    result = json.loads((tmp_path / 'a/self_train/recovery.json').read_bytes())['all']
    assert 0 < result['right'] <= result['on_hidden_pairs'] <= result['hidden']
    calls, real = iter(range(6)), SceneGraphModel.unlabelled_loss_by_batch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            SceneGraphModel,
            'unlabelled_loss_by_batch',
            lambda *a: 1 / (5 - next(calls)) and real(*a),
        )
        run_training(broken)
    broken.resume = True
    run_training(broken)
    a, b = (Checkpoint.read(tmp_path / name / 'model.safetensors').weights for name in 'ab')
    assert all(torch.equal(a[key], b[key]) for key in a)


def test_hidden_relations_are_whole_pairs_of_the_training_split(sample_root):
    whole = build_dataset(tiny_config(sample_root, '')).split('train').all_relations()
    dataset = build_dataset(tiny_config(sample_root, '', {'hidden_share': 0.25}))
    kept, hidden = (
        part.all_relations().tolist() for part in (dataset.split('train'), dataset.hidden)
    )
    assert sorted(kept + hidden) == sorted(whole.tolist())
    assert not {(s, o) for s, o, _ in kept} & {(s, o) for s, o, _ in hidden}
    assert len(hidden) / len(whole) == pytest.approx(0.25, abs=0.03)


def test_another_coco_file_is_matched_by_name_and_never_holds_a_test_image(tmp_path):
    dump(tmp_path / 'train.json', small_coco())
    for seed, split in enumerate(('val', 'test')):
        dump(tmp_path / f'{split}.json', scenes([seed]))
    for name in ('a.png', 'img/1.png'):
        noise(tmp_path / name, 0)
    other = {key: small_coco()[key] for key in ('images', 'annotations')}
    other['categories'] = [{'id': k, 'name': n} for k, n in ((0, 'cheval'), (5, '人'), (1, 'cat'))]
    other['annotations'].insert(0, {'id': 9, 'image_id': 0, 'category_id': 1, 'bbox': [0, 0, 1, 1]})
    dataset = CocoDataset(str(tmp_path), str(tmp_path / 'cache'))
    (sample,) = unlabelled_images(str(dump(tmp_path / 'other.json', other)), dataset, False)
    assert (sample.image_id, sample.graph.labels.tolist()) == (0, [0, 1])
    assert sample.graph.boxes.tolist() == [[1, 2, 11, 22], [20, 30, 25, 35]]
    other['categories'][0]['name'] = 'horse'
    with pytest.raises(InputError, match='Classes are matched by name'):
        unlabelled_images(str(dump(tmp_path / 'other.json', other)), dataset, False)


def test_a_folder_of_images_goes_through_the_detector(detected, sample_root, tmp_path):
    folder = build_dataset(detected[0]).root / 'train'
    options = {
        'unlabelled': str(folder),
        'detector_from': f'{detected[0].work_dir}/model.safetensors',
    }
    with pytest.raises(InputError, match='have no boxes'):
        run_training(tiny_config(sample_root, tmp_path, options, SELF_TRAIN))
    with pytest.raises(InputError, match='needs a config that self-trains'):
        run_training(tiny_config(sample_root, tmp_path, options, 'lite_vg.py'))
    run_training(tiny_config(sample_root, tmp_path, options, SELF_TRAIN, task='sgdet'))
    (log,) = tmp_path.glob('self_train/*/vis_data/scalars.json')
    assert (
        max(json.loads(line).get('loss_unlabelled', 0) for line in log.read_text().splitlines()) > 0
    )
