import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmsgg.datasets import CocoDataset, SampleDataset, read_coco
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from ..helpers import dump, noise, scenes, small_coco


def test_worked_example(tmp_path):
    graphs = read_coco(dump(tmp_path / 'train.json', small_coco()))
    assert graphs.vocabulary.classes == ('人', 'cheval')
    assert graphs.vocabulary.predicate_ids == (0, 9)
    first, second = graphs
    assert (first.image_id, first.size, first.path) == (7, (100, 80), str(tmp_path / 'a.png'))
    assert first.graph.boxes.tolist() == [[10, 10, 40, 50], [20, 30, 80, 70]]
    assert first.graph.triplets().tolist() == [[0, 1, 0]]
    assert second.graph.labels.tolist() == [1, 0]
    assert second.graph.relations.tolist() == [[1, 0, 1]]


def test_statistics(tmp_path):
    statistics = Statistics.of(read_coco(dump(tmp_path / 'train.json', small_coco())))
    assert statistics.triplets.tolist() == [[0, 1, 0, 1], [0, 1, 1, 1]]
    assert statistics.predicate_counts.tolist() == [1, 1]
    # The boxes of the first image overlap; the second has no overlap, so all its pairs count.
    assert statistics.overlaps.tolist() == [[0, 1, 2], [1, 0, 2]]


@pytest.mark.parametrize(
    'save',
    [
        lambda text: text.encode('utf-8-sig'),
        lambda text: text.encode('utf-16'),
        lambda text: text.replace('\n', '\r\n').encode(),
        lambda text: re.sub(r'id": (\d+)', r'id": "\1"', text).encode(),
        lambda text: re.sub(r'_id": (\d+)', r'_id": \1.0', text).encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    clean = read_coco(dump(tmp_path / 'clean.json', small_coco()))
    (tmp_path / 'saved.json').write_bytes(
        save(json.dumps(small_coco(), indent=1, ensure_ascii=False))
    )
    assert read_coco(tmp_path / 'saved.json').digest() == clean.digest()


@pytest.mark.parametrize(
    ('section', 'change', 'message'),
    [
        ('images', {'id': 7}, 'an earlier record has the same id'),
        ('images', {'width': -4}, 'is negative'),
        ('annotations', {'image_id': 99}, 'image_id 99 is not in images'),
        ('annotations', {'category_id': 1}, 'category_id 1 is not in categories'),
        ('annotations', {'bbox': [0, 0, float('nan'), 1]}, 'not a usable number'),
        ('annotations', {'bbox': [0, 0, -1, 1]}, 'negative width'),
        ('annotations', {'bbox': [0, 0, 1]}, 'bbox must be'),
        ('rel_annotations', {'object_id': 4}, 'a box of another image'),
        ('rel_annotations', {'subject_id': 50}, 'subject_id 50 is not in annotations'),
        ('rel_annotations', {'predicate_id': None}, 'is not an id'),
    ],
)
def test_a_bad_record_is_named(tmp_path, section, change, message):
    coco = small_coco()
    coco[section][1] |= change
    with pytest.raises(InputError, match=rf'bad\.json: {section}\[1\].*{message}'):
        read_coco(dump(tmp_path / 'bad.json', coco))


@pytest.mark.parametrize(('text', 'message'), [('{"images": [', 'not valid'), ('[]', 'not a COCO')])
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / 'bad.json').write_text(text)
    with pytest.raises(InputError, match=rf'bad\.json is {message}'):
        read_coco(tmp_path / 'bad.json')


@given(st.data())
def test_any_value_anywhere_is_read_or_named(tmp_path_factory, data):
    coco = small_coco()
    record = data.draw(st.sampled_from([r for section in coco.values() for r in section]))
    values = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(values | st.lists(values))
    path = dump(tmp_path_factory.getbasetemp() / 'changed.json', coco)
    try:
        graphs = read_coco(path)
    except InputError as error:
        assert re.match(rf'{re.escape(str(path))}: \w+\[\d\]', str(error))
    else:
        assert sum(len(sample.graph.triplets()) for sample in graphs) == 2
        assert np.isfinite(graphs.boxes).all()


def test_plain_coco_beside_images_without_sizes(tmp_path):
    coco = small_coco()
    del coco['rel_annotations'], coco['rel_categories'], coco['images'][0]['width']
    dump(tmp_path / 'val/_annotations.coco.json', coco)
    with pytest.raises(InputError, match='image 7 has no width and height'):
        CocoDataset(tmp_path, tmp_path / 'cache').split('val')
    Image.new('RGB', (90, 70)).save(tmp_path / 'val/a.png')
    graphs = CocoDataset(tmp_path, tmp_path / 'cache').split('val')
    assert graphs.sizes.tolist() == [[90, 70], [50, 60]]
    assert graphs.relations.shape == (0, 3)


def test_limits(tmp_path):
    coco = small_coco()
    for annotation in coco['annotations']:
        annotation['bbox'] = [0.1, 0.1, 0.5, 0.5]
    dump(tmp_path / 'val.json', coco)
    coco = small_coco()
    coco['annotations'] += [coco['annotations'][0] | {'id': 100 + i} for i in range(999)]
    dump(tmp_path / 'test.json', coco)
    with pytest.raises(InputError, match='in shares of the image'):
        CocoDataset(tmp_path).split('val')
    with pytest.raises(InputError, match='image 0 has 1,001 boxes'):
        CocoDataset(tmp_path).split('test')


def test_splits_are_matched_by_name(tmp_path):
    train = read_coco(dump(tmp_path / 'train.json', small_coco()))
    coco = small_coco()
    coco['categories'] = [{'id': 5, 'name': '人'}, {'id': 0, 'name': 'cheval'}]
    val = read_coco(dump(tmp_path / 'val.json', coco)).relabelled(train.vocabulary, 'train')
    assert val.labels.tolist() == (1 - train.labels).tolist()
    assert val.vocabulary.class_ids == (5, 0)
    coco['categories'][0]['name'] = 'yeti'
    with pytest.raises(InputError, match="'yeti' is not in its vocabulary"):
        read_coco(dump(tmp_path / 'val.json', coco)).relabelled(train.vocabulary, 'train')


def test_the_sample_is_long_tailed_and_partly_annotated(tmp_path):
    partial, full = (
        SampleDataset((100, 1, 1), share, data_root=tmp_path).split('train') for share in (0.3, 0)
    )
    assert np.array_equal(partial.boxes, full.boxes)
    assert 0.6 < len(partial.relations) / len(full.relations) < 0.8
    counts = Statistics.of(full).predicate_counts
    assert counts.max() > 10 * counts.min() > 0


def test_a_repeated_triplet_counts_once_in_training_but_stays_in_the_truth(tmp_path):
    for seed, split in enumerate(('train', 'val', 'test')):
        content = scenes([1], seed)
        dump(
            tmp_path / f'{split}.json',
            content | {'rel_annotations': 2 * content['rel_annotations']},
        )
    dataset = CocoDataset(str(tmp_path), str(tmp_path / 'cache'))
    clean = read_coco(dump(tmp_path / 'a.json', scenes([1])))
    assert dataset.split('train').digest() == clean.digest()
    assert len(dataset.split('test').relations) == 6


def rewritten(convert, size=(640, 480)):
    coco = scenes(range(12), size=size)
    for annotation in coco['annotations']:
        annotation['bbox'] = np.array(convert(*annotation['bbox']), float).tolist()
    return coco


SIDES = np.array([640, 480, 640, 480])


@pytest.mark.parametrize(
    ('convert', 'named'),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], r'corners \[x1, y1, x2, y2\] in pixels'),
        (lambda x, y, w, h: [y, x, y + h, x + w], r'corners \[y1, x1, y2, x2\] in pixels'),
        (lambda x, y, w, h: [x, y, x + w, y + h] / SIDES, r'corners \[x1.* in shares'),
        (lambda x, y, w, h: [x + w / 2, y + h / 2, w, h] / SIDES, 'YOLO centres .* in shares'),
        (lambda x, y, w, h: [x, y, w, h] / SIDES, r'\[x, y, width, height\] in shares'),
        (lambda x, y, w, h: [x, y, w, h] / SIDES * 100, r'\[x, y, width, height\] in percent'),
    ],
)
def test_boxes_in_another_convention_are_refused_by_its_name(tmp_path, convert, named):
    with pytest.raises(InputError, match=rf'a\.json: the boxes look like {named}'):
        read_coco(dump(tmp_path / 'a.json', rewritten(convert)))


def test_boxes_for_larger_images_are_refused(tmp_path):
    path = dump(tmp_path / 'a.json', rewritten(lambda *box: 3 * np.array(box)))
    with pytest.raises(InputError, match='Were the images resized'):
        CocoDataset(path, tmp_path).split('train')


@given(st.integers(0, 2**32))
def test_boxes_that_the_border_cuts_off_are_no_other_convention(tmp_path_factory, seed):
    coco = scenes(range(10), seed)
    for annotation in coco['annotations']:
        x, y, w, h = annotation['bbox']
        annotation['bbox'] = [x - w / 2, y - h / 2, 2 * w, 2 * h]
    assert len(read_coco(dump(tmp_path_factory.getbasetemp() / 'a.json', coco)).boxes) == 40


@pytest.mark.parametrize('twin', [str.upper, ' {} '.format, lambda name: name.replace(' ', '_')])
def test_twin_names_and_background_give_the_clean_file(tmp_path, twin):
    clean, coco = scenes(range(9)), scenes(range(9))
    for names, records, field in (
        ('categories', 'annotations', 'category_id'),
        ('rel_categories', 'rel_annotations', 'predicate_id'),
    ):
        coco[names] += [dict(id=row['id'] + 10, name=twin(row['name'])) for row in coco[names]]
        coco[names].insert(0, dict(id=0, name='__background__'))
        for record in coco[records][::2]:
            record[field] += 10
    coco['rel_annotations'].append(coco['rel_annotations'][0] | {'predicate_id': 0})
    coco['annotations'].insert(0, coco['annotations'][0] | {'id': 999, 'category_id': 0})
    a, b = (read_coco(dump(tmp_path / 'a.json', content)) for content in (clean, coco))
    assert (a.digest(), a.vocabulary) == (b.digest(), b.vocabulary)


@pytest.mark.parametrize(
    ('annotations', 'images', 'root'),
    [
        ('annotations/all.json', 'images', 'annotations/all.json'),
        ('annotations/all.json', 'images', ''),
        ('annotations/instances_train2017.json', 'train2017', ''),
        ('annotations/train.json', 'images/train', ''),
        ('all.json', 'images', 'all.json'),
    ],
)
def test_images_are_found_in_their_usual_folders(tmp_path, annotations, images, root):
    dump(tmp_path / 'data' / annotations, scenes(range(3)))
    files = [noise(tmp_path / f'data/{images}/img/{k}.png', k) for k in range(3)]
    graphs = CocoDataset(tmp_path / 'data' / root, tmp_path / 'cache').checked('train')
    assert graphs.paths.tolist() == list(map(str, files))
