"""Other detectors' boxes and names, from files and from Python objects."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

from mmsgg.inference.coco_results import COCO_GAPS, COCO_IDS
from mmsgg.inference.inputs import requests_from_file, requests_of
from mmsgg.utils import InputError
from mmsgg.utils.names import read_names

NAMES, CORNERS = ['person', 'bike'], [[20, 10, 60, 50], [100, 50, 200, 100]]
YOLO = '0 0.2 0.3 0.2 0.4 0.5\n1 0.75 0.75 0.5 0.5 0.25\n'
COCO = ['person', *(f'class {id_}' for id_ in COCO_IDS[1:])]


def photo(path, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.new('RGB', (200, 100) if orientation < 5 else (100, 200)).save(path, exif=exif)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def results(*ids, **fields):
    return [dict(image_id=1, category_id=id_, bbox=[20, 10, 40, 40]) | fields for id_ in ids]


def assert_both_boxes(request):
    assert (request.task, request.names) == ('predcls', tuple(NAMES))
    assert request.graph.boxes.tolist() == CORNERS
    assert request.graph.scores.tolist() == [0.5, 0.25]
    assert request.load().size == (200, 100)


def test_names(tmp_path):
    file = write(tmp_path / 'names.txt', '\ufeff a \r\n\r\nb, c\r\na\r\n')
    assert read_names(file) == read_names(str(file)) == ['a', 'b, c', 'a']
    assert read_names('a, b ,a,') == read_names(['a', ' b', 'a']) == ['a', 'b', 'a']
    assert len(read_names('name,' * 999)) == 999
    for bad in ('missing.txt', ' , ', [], [1], {0: 'a'}, write(file, '\n')):
        with pytest.raises(InputError):
            read_names(bad)


@pytest.mark.parametrize(('name', 'orientation'), [('1.jpg', 1), ('1.jpg', 6), ('1.tif', 8)])
def test_yolo_boxes_refer_to_the_upright_image(tmp_path, name, orientation):
    image = photo(tmp_path / name, orientation)
    text = write(tmp_path / 'labels/1.txt', '\ufeff' + YOLO.replace('\n', ' 7\r\n\r\n'))
    for path in (text, text.parent):
        assert_both_boxes(*requests_from_file([image], path, True, NAMES))


def test_a_yolo_folder(tmp_path, caplog):
    images = [photo(tmp_path / 'in' / name) for name in ('a/1.jpg', 'b/1.jpg', 'c.jpg')]
    write(tmp_path / 'in/d.jpg', 'no picture')
    labels = write(tmp_path / 'labels/d.txt', YOLO).parent
    write(labels / 'a/1.txt', YOLO)
    other = write(labels / 'b/1.txt', '1 0.5 0.5 1 1')
    assert requests_from_file(images, labels, False)[0].task == 'sgcls'
    with pytest.raises(InputError, match='--classes'):
        requests_from_file(images, labels, True)
    write(labels / 'classes.txt', 'person\nbike')
    a, b, c, d = requests_from_file([tmp_path / 'in'], labels, True)
    assert_both_boxes(a)
    assert (b.names, b.graph.scores.tolist(), c.names) == (('bike',), [1], ())
    assert 'c.jpg, so they have no boxes' in caplog.text
    with pytest.raises(InputError, match='cannot be read as an image'):
        d.load()
    other.unlink()
    with pytest.raises(InputError, match='could belong to'):
        requests_from_file(images, labels, True)


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        ('2 .5 .5 .1 .1', 'counts from 0'),
        ('-1 .5 .5 .1 .1', 'whole number'),
        ('0 50 50 10 10', 'shares of the image'),
        ('0 .5 .5 .1 nan', 'not a usable number'),
        ('0 .5 .5 .1 .1 91', 'confidence is 91'),
        ('0 .1 .1 .5 .1 .5 .5', 'Polygons'),
    ],
)
def test_bad_yolo_lines(tmp_path, line, cause):
    text = write(tmp_path / '1.txt', YOLO + line)
    with pytest.raises(InputError, match=rf'1\.txt, line 3: .*{cause}'):
        requests_from_file([photo(tmp_path / '1.jpg')], text, True, NAMES)


@pytest.mark.parametrize(
    ('name', 'fields', 'image_id'),
    [
        ('000001.jpg', {}, 1),
        ('COCO_val2014_000000000001.jpg', {}, 1),
        ('cat.jpg', dict(image_id='cat'), 'cat'),
        ('cat.jpg', dict(file_name='photos\\cat.jpg'), 1),
    ],
)
def test_coco_results(tmp_path, name, fields, image_id):
    records = results(1, score=0.5, **fields)
    records += results(2, score=0.25, bbox=[100, 50, 100, 50], **fields)
    images = [photo(tmp_path / name, 6), photo(tmp_path / '2.jpg')]
    found, empty = requests_from_file(images, write(tmp_path / 'r.json', records), True, NAMES)
    assert_both_boxes(found)
    assert (found.image_id, empty.image_id, empty.names) == (image_id, 2, ())


@pytest.mark.parametrize(
    ('ids', 'classes', 'names'),
    [
        ((0, 1), NAMES, NAMES),
        ((1, 2), ['__background__', *NAMES], NAMES),
        (NAMES, None, NAMES),
        ((1, 11), COCO, ['person', 'class 11']),
        ((18, 90), COCO, ['class 18', 'class 90']),
        ((12, 18), COCO, ['class 13', 'class 19']),
        ((18,), ['N/A', *COCO], ['class 19']),
        ((18,), ['N/A' if i in COCO_GAPS else f'class {i}' for i in range(1, 91)], ['class 18']),
    ],
)
def test_the_numbering_of_coco_results(tmp_path, ids, classes, names):
    path = write(tmp_path / 'r.json', results(*ids))
    (request,) = requests_from_file([photo(tmp_path / '1.jpg')], path, True, classes)
    assert list(request.names) == names


@pytest.mark.parametrize(
    ('records', 'classes', 'cause'),
    [
        (results(1), None, '--classes'),
        (results(1, 3), NAMES, r'results\[1\]: category_id 3 has no name'),
        (results(18), COCO, "'class 18' by COCO's own ids, but 'class 19'"),
        (results(1, image_id=5), NAMES, 'none of the inputs'),
        (results(1, score=91), NAMES, r'results\[0\].*score is 91'),
        (results(1, score=None), NAMES, 'score holds None'),
        (results(1, bbox=[1, 2]), NAMES, 'list of 4'),
        (results(1, 2, bbox=[120, 60, 190, 90]), NAMES, 'look like'),
        (results(1, bbox=[0.5, 0.5, 0.6, 0.6]), NAMES, 'shares of the image'),
    ],
)
def test_bad_coco_results(tmp_path, records, classes, cause):
    path = write(tmp_path / 'r.json', records)
    with pytest.raises(InputError, match=rf'r\.json.*{cause}'):
        requests_from_file([photo(tmp_path / '1.jpg')], path, True, classes)


def ultralytics(path='image0.jpg', kind='boxes'):
    boxes = SimpleNamespace(xyxy=np.array(CORNERS), cls=np.arange(2.0), conf=np.array([0.5, 0.25]))
    fields = dict(boxes=None, obb=None) | {kind: boxes}
    return SimpleNamespace(orig_shape=(100, 200), names=dict(enumerate(NAMES)), path=path, **fields)


def supervision(**fields):
    usual = dict(xyxy=np.array(CORNERS), class_id=np.arange(2), confidence=np.array([0.5, 0.25]))
    return SimpleNamespace(**usual | dict(data={'class_name': np.array(NAMES)}) | fields)


@pytest.mark.parametrize('found', [ultralytics(), ultralytics(kind='obb'), supervision()])
def test_the_objects_of_other_libraries(tmp_path, found):
    image = photo(tmp_path / '1.jpg')
    for inputs in (image, [image], tmp_path, np.zeros((100, 200, 3), np.uint8)):
        for boxes in (found, [found], iter([found])):
            assert_both_boxes(*requests_of(inputs, boxes))
    (request,) = requests_of(image, found, ['a', 'b'], [1, 0])
    assert (request.names, request.graph.scores.tolist()) == (('a', 'b'), [1, 0])


def test_objects_that_lack_something_or_do_not_fit():
    empty = supervision(xyxy=np.empty((0, 4)), confidence=None, data={})
    assert requests_of(['a.jpg', 'b.jpg'], [supervision(), empty])[1].task == 'predcls'
    assert requests_of('a.jpg', supervision(class_id=None, data={}))[0].task == 'sgcls'
    for inputs, boxes, cause in (
        ('a.jpg', supervision(data={}), 'Pass the names as labels'),
        ('a.jpg', ultralytics(kind='probs'), 'holds no boxes'),
        ('a.jpg', ultralytics().boxes, 'whole ultralytics Results'),
        ('a.jpg', [ultralytics()] * 2, '1 images, but 2'),
        (['a.jpg', 'b.jpg'], [ultralytics('b.jpg'), ultralytics('a.jpg')], 'order of the results'),
        (Image.new('RGB', (9, 9)), ultralytics(), 'found in an image of'),
    ):
        with pytest.raises(InputError, match=cause):
            requests_of(inputs, boxes)[0].load()
