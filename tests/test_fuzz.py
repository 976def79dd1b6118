"""Every parser on damaged copies of a good file: it reads them, or raises an InputError.

MMSGG_FUZZ_SECONDS keeps each going for that long.
"""

import itertools
import json
import os
import random
import time
import traceback
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from mmsgg.apis import SceneGraphInferencer, evaluate
from mmsgg.datasets import CocoDataset, GQADataset, PSGDataset, VRDDataset, read_coco
from mmsgg.io.relations import read_relations, write_relations
from mmsgg.models.word_vectors import GloveWordVectors
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from .datasets import test_open_images, test_visual_genome
from .helpers import ROOT, dump, small_coco

ODD = [None, True, 0, 1, 2, -1, 0.5, 2**31, 10**30, -1e300, float('nan'), '', ' ', '1', '²', 'a\0b']
ODD += ['\ud800', '../' * 3, 'x' * 300, [], [[]], [0], [None] * 4, {}, {'id': 1}]


def mutated(value, rng):
    """Replace, drop, repeat or swap one thing somewhere in a JSON value."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.04:
        return rng.choice(ODD)
    value, choice = value.copy(), rng.random()
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = rng.choice(keys)
    if choice < 0.06:
        del value[key]
    elif choice < 0.12:
        value[rng.choice(keys)] = value[key]
    elif choice < 0.15 and isinstance(value, dict):
        value[str(rng.choice(ODD))] = value.pop(key)
    else:
        value[key] = mutated(value[key], rng)
    return value


def damage(path, rng):
    if rng.random() < 0.15 or path.suffix == '.txt':
        data = bytearray(path.read_bytes())
        at = rng.randrange(len(data))
        data[at : rng.choice([at, at + 1, None])] = rng.choice([b'', b' ', b'e9', rng.randbytes(1)])
        # A damaged h5 file is the library's to parse, unless it is only cut short.
        path.write_bytes(data[:at] if path.suffix == '.h5' else data)
    elif path.suffix == '.json':
        content = json.loads(path.read_bytes())
        for _ in range(rng.choice([1, 1, 2, 3])):
            content = mutated(content, rng)
        dump(path, content)
    elif path.suffix == '.h5':
        with h5py.File(path, 'r+') as file:
            table = file.pop(name := rng.choice(list(file)))[()]
            table.flat[rng.randrange(table.size)] = rng.choice(
                [-2, -1, 0, 1, 2, 5, 6, 2**31, 2**62]
            )
            file[name] = rng.choice(
                [table] * 9 + [table[1:], table.T, table[:0], 7, 'text', table / 3]
            )
    else:
        with safe_open(path, 'np') as file:
            header, tensors = json.loads(file.metadata()['mmsgg']), load_file(path)
        if rng.random() < 0.8:
            header = mutated(header, rng)
        elif (array := tensors.pop(name := rng.choice(list(tensors)))).ndim and rng.random() < 0.8:
            tensors[name] = rng.choice([array[1:], array - 99, array.flatten(), array.astype('f2')])
        save_file(tensors, path, {'mmsgg': json.dumps(header)})


def whole(dataset):
    """Read as a run does, and check what every later step assumes."""
    for split in ('train', 'test'):
        graphs = dataset.split(split)
        assert np.isfinite(graphs.boxes).all()
        assert (graphs.boxes[:, 2:] >= graphs.boxes[:, :2]).all()
        assert len({sample.image_id for sample in graphs}) == len(graphs)
        assert (
            graphs.relation_images() == graphs.box_images()[graphs.all_relations()[:, :2]].T
        ).all()
        Statistics.of(graphs)
        graphs.digest()


def coco(root):
    for split in ('train', 'val', 'test'):
        coco = small_coco()
        for image in coco['images']:
            image['file_name'] = split + image['file_name']
        dump(root / f'{split}.json', coco)
    return lambda: whole(CocoDataset(str(root), str(root / 'cache')))


def vg(root):
    kind = type(test_visual_genome.miniature(root))
    return lambda: whole(kind(1, data_root=root, cache_dir=root / 'cache'))


def oiv6(root):
    kind = type(test_open_images.miniature(root))
    return lambda: whole(kind(str(root), str(root / 'cache')))


def vrd(root):
    ends = dict(
        subject=dict(category=0, bbox=[5, 25, 10, 20]), object=dict(category=1, bbox=[1, 4, 0, 5])
    )
    for split in ('train', 'test'):
        dump(
            root / f'annotations_{split}.json',
            {f'{k}.png': [ends | {'predicate': 1}] for k in 'abc'},
        )
        (root / f'sg_{split}_images').mkdir()
        for name in 'abc':
            Image.new('RGB', (60, 45)).save(root / f'sg_{split}_images/{name}.png')
    dump(root / 'objects.json', ['person', 'horse'])
    dump(root / 'predicates.json', ['under', 'on'])
    return lambda: whole(VRDDataset(data_root=str(root), cache_dir=str(root / 'cache')))


def gqa(root):
    thing = dict(name='yak', x=1, y=2, w=10, h=20, relations=[dict(name='on', object='7')])
    image = dict(width=50, height=40, objects={'9': thing, '7': thing | dict(name='man')})
    for split in ('train', 'val'):
        dump(root / f'{split}_sceneGraphs.json', dict.fromkeys('123', image))
    return lambda: whole(GQADataset(data_root=str(root), cache_dir=str(root / 'cache')))


def psg(root):
    boxes = [dict(bbox=[1, 2, 30, 40], category_id=0), dict(bbox=[0, 30, 64, 48], category_id=1)]
    image = dict(file_name='1.jpg', width=64, height=48, annotations=boxes, relations=[[0, 1, 1]])
    names = dict(thing_classes=['man'], stuff_classes=['grass'], predicate_classes=['over', 'on'])
    data = [image | {'image_id': str(i)} for i in range(4)]
    dump(root / 'psg/psg.json', dict(names, data=data, test_image_ids=['2']))
    return lambda: whole(PSGDataset(data_root=str(root), cache_dir=str(root / 'cache')))


def predictions(root):
    record = dict(
        image_id=7, bboxes=[[10, 10, 40, 50], [20, 30, 80, 70]], labels=[0, 5], scores=[1, 0.5]
    )
    record['relations'] = [[0, 1, 0, 0.9], [1, 0, 9, 0.2]]
    named = dict(file_name='b.png', label_names=['人', 'cheval'], triplets=[['a', 'on', 'b']] * 2)
    files = dump(root / 'gt.json', small_coco()), root / 'predictions.json'
    dump(files[1], [record, record | named | dict(image_id=0, format_version=1)])
    return lambda: json.dumps(evaluate(*files, files[0], True, True), allow_nan=False)


def relations(root):
    graphs = read_coco(dump(root.with_name('train.json'), small_coco()))
    write_relations(root / 'relations.json', graphs, graphs.all_relations())
    return lambda: Statistics.of(read_relations(root / 'relations.json', graphs))


def glove(root):
    (root / 'glove.txt').write_text('cat 0.1 -2 3e-1\nhot 1 2 3\ndog 4 5 6\n')
    return lambda: GloveWordVectors(3, root / 'glove.txt')(['cat', 'hot dog'])


def model(root):
    (source,) = Path(ROOT, 'tests/released').glob('*v1.safetensors')
    (root / 'model.safetensors').write_bytes(source.read_bytes())
    return lambda: SceneGraphInferencer(root, 'cpu').model_for('predcls')


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize(
    'parser', [coco, vg, oiv6, vrd, gqa, psg, predictions, relations, glove, model]
)
def test_damage_is_read_or_named(parser, tmp_path, caplog):
    caplog.set_level('CRITICAL', 'mmsgg')
    (root := tmp_path / 'data').mkdir()
    read, faults = parser(root), {}
    files = {path: path.read_bytes() for path in sorted(root.rglob('*.*')) if path.suffix != '.png'}
    read()
    end = time.monotonic() + float(os.environ.get('MMSGG_FUZZ_SECONDS', 0))
    for seed in itertools.takewhile(lambda n: n < 150 or time.monotonic() < end, itertools.count()):
        rng = random.Random(seed)
        damage(path := rng.choice(list(files)), rng)
        try:
            read()
        except InputError as error:
            if str(root) not in str(error):
                faults.setdefault(f'no file is named in: {error}'[:50], seed)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                frame for frame in frames if frame.filename.startswith(str(ROOT / 'mmsgg'))
            ] or frames
            faults.setdefault(
                f'{type(error).__name__} at {Path(own[-1].filename).name}:{own[-1].lineno}',
                (seed, ascii(error)[:90]),
            )
        path.write_bytes(files[path])
    print(f'{seed + 1:,} cases')
    assert not faults, '\n'.join(f'{where}: {case}' for where, case in faults.items())
