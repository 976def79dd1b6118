"""VRD, GQA, PSG, splits without files, and the dataset checker."""

import copy
import re

import pytest
from PIL import Image

from mmsgg.apis import browse_dataset, describe_dataset, load_config
from mmsgg.datasets import SPLITS, CocoDataset, GQADataset, PSGDataset, VRDDataset
from mmsgg.utils import InputError

from ..helpers import CONFIG, ROOT, dump, python, small_coco, tiny_config


def opened(kind, root, **options):
    return kind(data_root=str(root), cache_dir=str(root.parent / 'cache'), **options)


def test_vrd(tmp_path):
    rider, horse = dict(category=0, bbox=[5, 25, 10, 20]), dict(category=1, bbox=[15, 40, 0, 50])
    rows = [
        dict(subject=rider, predicate=1, object=horse),
        dict(subject=horse, predicate=0, object=dict(rider)),
    ]
    dump(tmp_path / 'json_dataset/annotations_test.json', {'a.png': rows, 'b.png': []})
    dump(tmp_path / 'objects.json', ['person', 'horse'])
    dump(tmp_path / 'predicates.json', ['under', 'on'])
    (folder := tmp_path / 'sg_dataset/sg_test_images').mkdir(parents=True)
    for name in ('a.png', 'b.png'):
        Image.new('RGB', (60, 45)).save(folder / name)
    first, empty = opened(VRDDataset, tmp_path).split('test')
    assert (first.size, first.graph.boxes.tolist()) == (
        (60, 45),
        [[10, 5, 20, 25], [0, 15, 50, 40]],
    )
    assert (first.graph.relations.tolist(), len(empty.graph.boxes)) == ([[0, 1, 1], [1, 0, 0]], 0)
    dump(tmp_path / 'annotations_test.json', {'a.png': [rows[0] | {'predicate': 2}]})
    with pytest.raises(InputError, match=r"image\[0\] \(id 'a.png'\): predicate names 2"):
        opened(VRDDataset, tmp_path).split('test')


def test_gqa(tmp_path, caplog):
    def thing(name, *relations):
        return dict(
            name=name,
            x=1,
            y=2,
            w=10,
            h=20,
            relations=[dict(name=p, object=o) for p, o in relations],
        )

    objects = {
        '9': thing('yak', ('on', '7')),
        '7': thing('man', ('wearing', '8'), ('to the\xa0left of', '8'), ('on', '9')),
        '8': thing('hat'),
    }
    dump(tmp_path / 'val_sceneGraphs.json', {'12': dict(width=50, height=40, objects=objects)})
    graphs = opened(GQADataset, tmp_path, max_classes=2).split('test')
    assert (graphs.vocabulary.classes, graphs.vocabulary.predicates) == (
        ('hat', 'man'),
        ('on', 'wearing'),
    )
    assert (graphs[0].graph.triplets().tolist(), graphs.boxes[0].tolist()) == (
        [[1, 0, 1]],
        [1, 2, 11, 22],
    )
    assert len(opened(GQADataset, tmp_path, without=()).split('test').relations) == 4
    objects['9'] = thing('yak', ('on', '7'), ('on', '55')) | dict(x=11, w=-10)
    dump(tmp_path / 'val_sceneGraphs.json', {'12': dict(width=50, height=40, objects=objects)})
    mended = opened(GQADataset, tmp_path, without=()).split('test')
    assert (len(mended.relations), mended.boxes[0].tolist()) == (4, [1, 2, 11, 22])
    assert 'turned round 1 box(es) with a negative size, the first in image 12' in caplog.text
    assert 'left out 1 relation(s) with a missing box' in caplog.text


def test_psg(tmp_path):
    boxes = [dict(bbox=[1, 2, 30, 40], category_id=0), dict(bbox=[0, 30, 64, 48], category_id=1)]
    record = dict(
        file_name='val2017/1.jpg', width=64, height=48, annotations=boxes, relations=[[0, 1, 1]] * 2
    )
    names = dict(
        thing_classes=['person'], stuff_classes=['grass'], predicate_classes=['over', 'on']
    )
    data = [record | {'image_id': str(i)} for i in range(4)]
    dump(tmp_path / 'psg/psg.json', dict(names, data=data, test_image_ids=['2']))
    dataset = opened(PSGDataset, tmp_path)
    (sample,) = dataset.split('test')
    assert (sample.image_id, sample.path) == (2, str(tmp_path / 'val2017/1.jpg'))
    assert (sample.graph.triplets().tolist(), sample.graph.boxes[1].tolist()) == (
        [[0, 1, 1]],
        [0, 30, 64, 48],
    )
    assert sorted(s.image_id for split in ('val', 'train') for s in dataset.split(split)) == [
        0,
        1,
        3,
    ]


def test_the_real_samples(shared, tmp_path):
    formats, cache = shared / 'data/formats', str(tmp_path)
    for name, images in (('vrd', 11), ('gqa', 30)):
        cfg = load_config(
            CONFIG, dataset=name, data_root=str(formats / name), options={'cache_dir': cache}
        )
        text = describe_dataset(cfg)[0]
        assert re.search(rf'test \| +{images} \|', text)
        assert text.endswith('\n1 error(s).')  # neither has a training file


def three_images(folder):
    coco = dict(
        images=[dict(id=i, file_name=f'写真 {i}.png') for i in range(3)],
        categories=[dict(id=0, name='人'), dict(id=1, name='vélo')],
        annotations=[
            dict(id=k, image_id=k // 2, category_id=k % 2, bbox=[5 + k, 9 * (k % 2), 20, 20])
            for k in range(6)
        ],
        rel_categories=[dict(id=0, name='едет на')],
        rel_annotations=[
            dict(image_id=i, subject_id=2 * i, object_id=2 * i + 1, predicate_id=0)
            for i in range(3)
        ],
    )
    path = dump(folder / 'mine.json', coco)
    for image in coco['images']:
        Image.new('RGB', (48, 36), 'green').save(folder / image['file_name'])
    return path


def test_missing_splits_are_held_out_the_same_way_in_any_order(tmp_path):
    path = three_images(tmp_path / 'data')
    a, b = (opened(CocoDataset, root) for root in (path, path.parent))
    ids = [a.split(split)[0].image_id for split in SPLITS]
    path.rename(path.with_name('train.json'))
    assert [b.split(split)[0].image_id for split in SPLITS[::-1]] == ids[::-1]
    assert sorted(ids) == [0, 1, 2]
    assert all(
        a.split(split).boxes[0, 0] == 5 + 2 * i for split, i in zip(SPLITS, ids, strict=True)
    )
    with pytest.raises(InputError, match='needs at least 3'):
        opened(CocoDataset, dump(tmp_path / 'two.json', small_coco())).split('train')


def test_the_checker_lists_every_fault_and_oddity(tmp_path):
    good, bad = small_coco(), copy.deepcopy(small_coco())
    bad['annotations'] += [
        dict(id=20, image_id=7, category_id=3, bbox=[0, 0, 1, 1]),
        dict(id=21, image_id=7, category_id=0, bbox=[0, 0, -1, 1]),
        dict(id=22, image_id=7, category_id=0, bbox=[90, 0, 30, 0]),
    ]
    bad['rel_annotations'] += [
        bad['rel_annotations'][0],
        dict(image_id=7, subject_id=99, object_id=0, predicate_id=0),
    ]
    for split, content in zip(SPLITS, (bad, good, good), strict=True):
        images = [row | {'file_name': split + row['file_name']} for row in content['images']]
        dump(tmp_path / f'{split}.json', content | {'images': images})
    Image.new('RGB', (10, 10)).save(tmp_path / 'traina.png')
    result = python(
        ROOT / 'tools/check_dataset.py', '--dataset', 'coco', '--data-root', '.', cwd=tmp_path
    )
    assert result.returncode == 1
    for part in (
        'annotations[4] (id 20): category_id 3 is not in categories',
        'annotations[5] (id 21): bbox [0, 0, -1, 1] has a negative',
        'rel_annotations[3] (image_id 7): subject_id 99',
        'image 7: traina.png is 10x10 pixels',
        'image 0: its file trainb.png is missing',
        "without area (1)\n  train, image 7: '人' with corners [90.0, 0.0, 120.0, 0.0]",
        "repeated triplets (1)\n  train, image 0: '人' 'near' 'cheval'",
        'val.json: the folder . has none of its 2 images',
        '7 error(s).',
    ):
        assert part in result.stdout
    assert re.search(r'near \| +2 \| +1 \| +1 \| +66.7% #{30}', result.stdout)


def test_a_clean_dataset_passes_and_is_drawn_without_torch(sample_root, tmp_path):
    cfg = tiny_config(sample_root, tmp_path)
    assert describe_dataset(cfg)[1]
    assert [file.name for file in browse_dataset(cfg, 'val', tmp_path, 2)] == [
        '1_graph.png',
        '2_graph.png',
    ]
    code = 'import sys, mmsgg.apis, mmsgg.visualization.drawing; sys.exit("torch" in sys.modules)'
    assert python('-c', code).returncode == 0
