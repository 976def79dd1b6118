import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmsgg.apis import SceneGraphInferencer, draw_result, evaluate, to_networkx
from mmsgg.config import build_dataset, load_config
from mmsgg.evaluation.matching import best_triplets
from mmsgg.inference.inputs import requests_from_file
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.safe_config import trusted
from mmsgg.models.detectors.mmdet_net import net_config
from mmsgg.utils import InputError
from mmsgg.utils.paths import PathIndex
from mmsgg.visualization.drawing import save_picture

from .helpers import CONFIG, ROOT, dump, graph, noise, python, scenes


@pytest.fixture(scope='module')
def finder(detected, tmp_path_factory):
    """An SGDet model, copied alone, and the path of an image."""
    folder = tmp_path_factory.mktemp('alone')
    shutil.copy(Path(detected[0].work_dir, 'model.safetensors'), folder)
    return SceneGraphInferencer(folder), build_dataset(detected[0]).root / 'test/1.png'


@pytest.fixture(scope='module')
def given(trained):
    """A PredCls model, and an image's path, boxes and labels."""
    graphs = build_dataset(trained[0]).split('test')
    sample = graphs[0]
    names = [graphs.vocabulary.classes[label] for label in sample.graph.labels]
    return SceneGraphInferencer(trained[0].work_dir), sample.path, sample.graph.boxes, names


def test_records_are_short_sorted_named_and_plain(finder):
    model, path = finder
    (result,) = model(path, top_k=4)
    assert json.loads(json.dumps(result)) == result
    assert (result['image_id'], result['width'], result['height']) == (1, 320, 240)
    scores, names = [row[3] for row in result['relations']], result['label_names']
    assert len(scores) == 4
    assert scores == sorted(scores, reverse=True)
    assert {end for row in result['relations'] for end in row[:2]} == set(range(len(names)))
    predicates = model.vocabulary.predicates
    assert result['triplets'] == [
        [names[s], predicates[p - 1], names[o]] for s, o, p, _ in result['relations']
    ]
    assert len(model(path, threshold=scores[1])[0]['relations']) == 2
    (nothing,) = model(path, threshold=2)
    assert nothing['bboxes'] == nothing['triplets'] == []
    assert draw_result(nothing, Image.open(path)).shape == (640, 1300, 3)

    network, (s, o, _, score) = to_networkx(result), result['relations'][0]
    assert network.edges[s, o] == dict(predicate=result['triplets'][0][1], score=score)
    assert network.nodes[s] == dict(
        label=names[s], bbox=result['bboxes'][s], score=result['scores'][s]
    )


def test_every_form_of_an_image_gives_the_same_graph(finder, tmp_path):
    model, path = finder
    image, exif = Image.open(path), Image.Exif()
    exif[274] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / 'turned.png', exif=exif)
    image.convert('CMYK').save(tmp_path / 'cmyk.tif')
    forms = [
        str(path),
        image,
        np.asarray(image),
        image.convert('RGBA'),
        Image.open(tmp_path / 'turned.png'),
        tmp_path,
    ]
    first, *others = model(forms, batch_size=3)
    assert len(others) == 6
    for other in others:
        assert other['triplets'] == first['triplets']
        np.testing.assert_allclose(other['bboxes'], first['bboxes'], atol=1e-3)


def test_odd_images_work_and_a_broken_one_is_named(finder, tmp_path):
    folder = tmp_path / 'in'
    folder.mkdir()
    for name, mode, size in (
        ('blank', 'RGB', (64, 64)),
        ('dot', 'L', (1, 1)),
        ('wide', 'LA', (6000, 9)),
    ):
        Image.new(mode, size).save(folder / f'{name}.png')
    Image.open(finder[1]).convert('L').save(folder / 'wide.jpg')
    (folder / 'broken.png').write_bytes(finder[1].read_bytes()[:300])
    result = python(
        ROOT / 'tools/predict.py',
        finder[0].path,
        folder,
        'gone.png',
        '--out-dir',
        'out',
        cwd=tmp_path,
    )
    assert result.returncode == 1
    assert all(
        part in result.stderr for part in ('2 input(s)', 'broken.png cannot be read', 'gone.png')
    )
    assert 'Traceback' not in result.stderr
    records = json.loads((tmp_path / 'out/predictions.json').read_text())
    assert [record['width'] for record in records] == [64, 1, 320, 6000]
    assert len(list(tmp_path.glob('out/*_graph.png'))) == 4
    assert 'uint8' in finder[0](np.zeros((3, 20, 20)))[0]['error']


def test_own_boxes_come_back_in_their_order(finder, given):
    _, path, boxes, names = given
    for model, labels in ((finder[0], None), (finder[0], names), (given[0], names)):
        (result,) = model(path, torch.tensor(boxes), labels, features=True)
        (turned,) = model(
            [path], [boxes[::-1]], labels and [[n.upper() for n in labels[::-1]]], features=True
        )
        assert result['bboxes'] == boxes.tolist() == turned['bboxes'][::-1]
        assert result['label_names'] == (labels or turned['label_names'][::-1])
        assert result['triplets'][0] == turned['triplets'][0]
        np.testing.assert_allclose(result['features'][0], turned['features'][0], atol=1e-3)
    assert given[0](path, [], [])[0]['relations'] == []


def test_a_relation_feature_is_what_the_classifier_reads(given):
    model, path, boxes, names = given
    results = model([path] * 2, [boxes[:2], boxes], [names[:2], names], features=True)
    head, result = model.model_for('predcls'), results[1]
    for (s, o, p, score), feature in zip(result['relations'], result['features'], strict=True):
        logits = head.relation_head.classify(torch.tensor([feature], device=model.device))
        ends = logits.new_tensor([[result['labels'][s] - 1, result['labels'][o] - 1]]).long()
        assert head.frequency_bias(logits, ends).softmax(1)[0, p - 1].item() == pytest.approx(
            score, rel=1e-3
        )


@pytest.mark.parametrize(
    ('boxes', 'labels', 'message'),
    [
        (None, None, 'cannot detect objects, so it needs boxes'),
        ([[0, 0, 9, 9]], None, 'needs their labels'),
        (None, ['cup'], 'without their boxes'),
        ([[0, 0, 9, 9]], ['cup', 'cup'], 'as many labels'),
        ([[9, 9, 5, 5]], ['cup'], 'box 0 ends before it starts'),
        ([[0.1, 0.1, 0.5, 0.5]], ['cup'], 'must be in pixels'),
        ([[0, 0, 9]], ['cup'], 'four finite numbers'),
    ],
)
def test_what_is_missing_or_wrong_is_said(given, boxes, labels, message):
    with pytest.raises(InputError, match=message):
        given[0](given[1], boxes, labels)


def test_a_box_of_an_unknown_class_is_left_out_and_named(given, caplog):
    boxes = [[0, 0, 9, 9], [5, 5, 20, 20], [0, 9, 30, 30]]
    (result,) = given[0](given[1], boxes, ['cup', 'cupp', 'table'])
    assert (result['bboxes'], result['label_names']) == (boxes[::2], ['cup', 'table'])
    assert "no class 'cupp'; the closest are 'cup'" in caplog.text


def test_a_fixed_vocabulary_can_be_narrowed_but_not_extended(given):
    model, *arguments = given
    (raw,), (some,) = model(*arguments, raw=True), model(*arguments, predicates='under')
    scores = {
        (s, o): v
        for (s, o, _, v), t in zip(raw['relations'], raw['triplets'], strict=True)
        if t[1] == 'under'
    }
    assert {triplet[1] for triplet in some['triplets']} == {'under'}
    assert some['relations'][0][3] == pytest.approx(max(scores.values()), rel=1e-4)
    with pytest.raises(InputError, match="no predicate 'undr'; the closest are 'under'"):
        model(*arguments, predicates='undr')


def test_the_tools_file_scores_as_the_test_did(trained, tmp_path):
    cfg, root = trained[0].copy(), build_dataset(trained[0]).root
    flags = ['--boxes', root / 'test.json', '--top-k', 100, '--no-pictures', '--out-dir', tmp_path]
    assert python('tools/predict.py', cfg.work_dir, root / 'test', *flags).returncode == 0
    # Names win over ids, which another file may number differently.
    coco = json.loads((root / 'test.json').read_text())
    for fields in coco.values():
        for record in fields:
            record.update({k: v + 50 for k, v in record.items() if k.endswith('id')})
    (tmp_path / 'gt.json').write_text(json.dumps(coco))
    scores = evaluate(tmp_path / 'gt.json', tmp_path / 'predictions.json')
    assert (scores['R@50'], scores['mR@50']) == pytest.approx(
        (trained[1]['R@50'], trained[1]['mR@50'])
    )


@pytest.mark.parametrize(
    'backbone',
    [
        dict(type='os.makedirs', name='made'),
        dict(type='makedirs', _scope_='os', name='made'),
        dict(type='mmdet.KnowledgeDistillationSingleStageDetector', teacher_config='made.py'),
    ],
)
def test_a_model_file_cannot_name_code_to_run(given, tmp_path, monkeypatch, backbone):
    saved = Checkpoint.read(given[0].path)
    config = saved.config | {'detector': saved.config['detector'] | {'backbone': backbone}}
    replace(saved, config=config).write(tmp_path / 'model.safetensors')
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r'not registered|could name a file'):
        SceneGraphInferencer(tmp_path)
    assert not (tmp_path / 'made').exists()


@pytest.mark.parametrize('name', ['x101', 'detr', 'conditional_detr'])
def test_the_shipped_detectors_are_trusted_also_written_out_whole(name):
    detector = load_config(CONFIG, detector=name).to_dict()['detector']
    for net in (detector['net'], net_config(detector['net'], 3).to_dict()):
        assert trusted(detector | {'net': net}, '')['net'].keys() == net.keys()


def test_a_hub_name_is_downloaded_and_a_missing_file_is_not(given, monkeypatch):
    monkeypatch.setattr(
        'huggingface_hub.hf_hub_download',
        lambda *names, revision: {('me/sgg', 'model.safetensors'): given[0].path}[names],
    )
    assert SceneGraphInferencer('me/sgg').path == given[0].path
    with pytest.raises(InputError, match='is not a file'):
        SceneGraphInferencer('run/model.safetensors')


def test_a_triplet_on_the_same_two_things_is_a_repeat():
    boxes = [[0, 0, 50, 99], [5, 9, 45, 50], [7, 9, 45, 46], [60, 9, 90, 50]]
    scene = graph(
        boxes, [0, 1, 1, 1], [[0, 1, 0], [0, 2, 0], [0, 3, 0], [1, 2, 0]], [0.9, 0.8, 0.7, 0.6]
    )
    assert best_triplets(scene, 9, 0, distinct=True).relations[:, 1].tolist() == [1, 3]


def test_an_adult_holding_a_child_is_two_things():
    boxes = [[0, 0, 50, 99], [10, 20, 45, 70], [0, 60, 90, 120]]
    scene = graph(boxes, [0, 0, 1], [[0, 1, 0], [0, 2, 1], [1, 2, 1]], [0.9, 0.8, 0.7])
    assert len(best_triplets(scene, 9, 0, distinct=True).relations) == 3


def test_files_are_found_by_the_end_of_their_path():
    names = ['a/1.jpg', 'b/1.jpg', '2.jpg', 'C:\\me\\b\\3.jpg']
    index = PathIndex(names, [f'/old/{name}' for name in names])
    found = {'new/b/1.jpg': 1, 'c/2.jpg': 2, 'b/3.jpg': 3}
    found |= dict.fromkeys(['1.jpg', 'c/1.jpg', 'c/3.jpg', '4.jpg'])
    assert {path: index.find(path) for path in found} == found


def test_boxes_go_to_their_own_file_or_a_copy_of_it(given, tmp_path):
    coco = scenes([1]) | {'categories': [dict(id=i, name='cup') for i in (1, 2, 3)]}
    coco['images'][0]['file_name'] = '1.png'
    boxes = str(dump(tmp_path / 'a/boxes.json', coco))
    for folder, seed in (('a', 0), ('copy', 0), ('b', 1)):
        noise(tmp_path / folder / '1.png', seed)
    for folder in ('a', 'copy'):
        (request,) = requests_from_file([tmp_path / folder], boxes, True)
        assert len(request.graph.boxes) == 4
    with pytest.raises(InputError, match=r'b/1\.png\. It lists 1\.png, which is another file'):
        requests_from_file([tmp_path / 'b'], boxes, True)


def test_given_scores_are_kept_and_weigh_the_triplets(given, tmp_path):
    model, path, boxes, names = given
    scores = np.linspace(0.02, 1, len(boxes), dtype=np.float32)
    plain, weighed = (model(path, boxes, names, top_k=99, scores=own)[0] for own in (None, scores))
    assert weighed['scores'] == scores.tolist()
    expected = {(s, o): v * scores[s] * scores[o] for s, o, _, v in plain['relations']}
    assert {(s, o): v for s, o, _, v in weighed['relations']} == pytest.approx(expected, rel=1e-5)

    coco = scenes([1]) | {'categories': [dict(id=i, name='cup') for i in (1, 2, 3)]}
    coco['annotations'][1]['score'] = 0.25
    files = [noise(tmp_path / 'img/1.png', 0)], str(dump(tmp_path / 'boxes.json', coco))
    (request,) = requests_from_file(*files, True)
    assert request.graph.scores.tolist() == [1, 0.25, 1, 1]
    with pytest.raises(InputError, match='as many scores from 0 to 1'):
        model(path, boxes, names, scores=100 * scores)


def test_every_picture_in_a_folder_is_predicted_or_named(finder, tmp_path, caplog):
    names = ['a.JFIF', 'b.gif', 'bar_graph.png', 'c.avif', 'd', 'e.heic', 'link/f.png']
    (folder := tmp_path / 'in').mkdir()
    (folder / 'link').symlink_to(noise(tmp_path / 'elsewhere/f.png', 0).parent)
    (tmp_path / 'elsewhere/circle').symlink_to(folder)
    for name, kind in zip(names, ('JPEG', 'GIF', 'PNG', 'AVIF', 'PNG'), strict=False):
        noise(folder / name, 0, format=kind)
    for name in ('e.heic', 'notes.txt', 'README', '.hidden.png'):
        (folder / name).write_text('no picture')
    save_picture(
        picture := draw_result(finder[0](finder[1])[0], Image.open(finder[1])), folder, 'own'
    )
    results = finder[0](folder)
    assert [Path(one['file_name']).relative_to(folder).as_posix() for one in results] == names
    assert ['error' in one for one in results] == [name == 'e.heic' for name in names]
    assert '.hidden.png' in caplog.text
    with pytest.raises(InputError, match=r'bar_graph\.png was not drawn by mmsgg'):
        save_picture(picture, folder, 'bar')
