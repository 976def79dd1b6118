import json
import runpy
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from mmsgg.datasets import SPLITS, CocoDataset, LabelStudioDataset
from mmsgg.io.label_studio import write_tasks
from mmsgg.utils import InputError

from ..helpers import ROOT, dump, noise


def rectangle(id_, label, x=10, y=10, width=20, height=30, **more):
    value = dict(x=x, y=y, width=width, height=height, rectanglelabels=[label]) | more
    return dict(
        id=id_, type='rectanglelabels', original_width=200, original_height=100, value=value
    )


def relation(direction='right', labels=('on',), to_id='b'):
    return dict(type='relation', from_id='a', to_id=to_id, direction=direction, labels=labels)


BOXES = [rectangle('a', 'cup'), rectangle('b', 'table', 5, 35, 80, 60)]


def task(id_, *results, url=None, **fields):
    data = dict(image=url or f'/data/upload/1/ab12cd34-{id_}.jpg')
    return dict(id=id_, data=data, annotations=[dict(result=list(results))]) | fields


def read(root, tasks, **options):
    file = dump(root / 'export.json', tasks)
    dataset = LabelStudioDataset(data_root=str(file), cache_dir=str(root / 'cache'), **options)
    return dataset.checked('train')


def facts(graphs, index=0):
    classes, predicates = graphs.vocabulary.classes, graphs.vocabulary.predicates
    graph = graphs[index].graph
    return [
        (classes[graph.labels[s]], predicates[p], classes[graph.labels[o]])
        for s, o, p in graph.relations
    ]


@pytest.mark.parametrize(
    ('arrow', 'expected'),
    [
        (relation('right'), [('cup', 'on', 'table')]),
        (relation('left'), [('table', 'on', 'cup')]),
        (relation('bi', ['by']), [('cup', 'by', 'table'), ('table', 'by', 'cup')]),
        (relation(labels=['on', 'by']), [('cup', 'by', 'table'), ('cup', 'on', 'table')]),
        (relation(labels=[]), []),
    ],
)
def test_boxes_and_directions(tmp_path, arrow, expected):
    graphs = read(tmp_path, [task(1, arrow, *BOXES)])
    assert graphs.boxes.tolist() == [[20, 10, 60, 40], [10, 35, 170, 95]]
    assert (graphs[0].size, facts(graphs)) == ((200, 100), expected)


def test_a_rotated_rectangle_turns_clockwise_about_its_corner(tmp_path):
    graphs = read(tmp_path, [task(1, rectangle('a', 'cup', x=50, rotation=90))])
    np.testing.assert_allclose(graphs.boxes, [[70, 10, 100, 50]], atol=1e-4)


def test_separate_labels_other_regions_and_a_size_from_the_file(tmp_path):
    noise(tmp_path / '1.jpg', 0, (400, 200))
    value = dict(x=10, y=10, width=20, height=30)
    results = [
        dict(id='a', type='rectangle', value=value),
        dict(id='a', type='labels', value=value | dict(labels=['cup'])),
        dict(id='b', type='polygonlabels', value=dict(points=[], polygonlabels=['sky'])),
        dict(id='c', type='rectangle', value=value),
        relation(),
    ]
    graphs = read(tmp_path, [task(1, *results)])
    assert (graphs.boxes.tolist(), facts(graphs)) == ([[40, 20, 120, 80]], [])
    assert graphs.vocabulary.classes == ('cup',)


def test_which_annotation_counts(tmp_path):
    def annotation(label, day, **flags):
        return dict(result=[rectangle('a', label)], updated_at=f'2026-01-0{day}', **flags)

    old, new = annotation('old', 1), annotation('new', 2)
    skipped = annotation('skipped', 3, was_cancelled=True)
    tasks = [
        task(1, annotations=[new, old, skipped]),
        task(2, annotations=[annotation('truth', 1, ground_truth=True), new]),
        task(3, annotations=[skipped]),
        task(4, annotations=[], predictions=[old]),
    ]
    graphs = read(tmp_path, tasks)
    assert graphs.image_ids.tolist() == ['1', '2']
    assert [graphs.vocabulary.classes[label] for label in graphs.labels] == ['new', 'truth']
    assert read(tmp_path, tasks[::-1]).digest() == graphs.digest()
    with pytest.raises(InputError, match='none of its 2 tasks has a submitted annotation'):
        read(tmp_path, tasks[2:])


@pytest.mark.parametrize(
    ('url', 'file'),
    [
        ('/data/upload/1/ab12cd34-cat.jpg', 'cat.jpg'),
        ('/data/upload/1/ab12cd34-cat.jpg', 'upload/1/ab12cd34-cat.jpg'),
        ('/data/local-files/?d=srv/my%20photos/cat.jpg', 'my photos/cat.jpg'),
        ('/data/local-files/?d=photos%5Ccat.jpg', 'photos/cat.jpg'),
        ('s3://bucket/photos/cat.jpg?version=2', 'images/cat.jpg'),
    ],
)
def test_urls_become_local_files(tmp_path, url, file):
    noise(tmp_path / file, 0, (200, 100))
    assert read(tmp_path, [task(1, *BOXES, url=url)])[0].path == str(tmp_path / file)


@pytest.mark.parametrize(
    ('second', 'cause'),
    [
        (task(2, *BOXES, relation(to_id='z')), "to_id 'z' is not in its regions"),
        (task(2, *BOXES, relation('up')), "direction is 'up'"),
        (task(2, rectangle('a', 'cup', x='left')), "x holds 'left'"),
        (task(2, *BOXES, url='/data/upload/1/00000000-1.jpg'), '.* both match'),
        (task(2, data=dict(a='a.jpg', b='b.jpg')), '.*dataset.image_key'),
        (dict(id=2, image='2.jpg', label=[]), '.*JSON-MIN'),
    ],
)
def test_faults_name_the_task(tmp_path, second, cause):
    noise(tmp_path / '1.jpg', 0, (200, 100))
    with pytest.raises(InputError, match=rf'export.json: task\[1\] \(id 2\): {cause}'):
        read(tmp_path, [task(1, *BOXES), second])


def test_the_coco_reader_recognises_an_export_saved_on_windows(tmp_path):
    text = json.dumps([task(k, *BOXES, relation()) for k in range(3)], indent=1)
    (tmp_path / 'project-1.json').write_text(text, 'utf-8-sig', newline='\r\n')
    for root in (tmp_path, tmp_path / 'project-1.json'):
        dataset = CocoDataset(str(root), str(tmp_path / 'cache'))
        assert [facts(dataset.split(name)) for name in SPLITS] == [[('cup', 'on', 'table')]] * 3


ON = "on'"
PREDICTION = dict(
    file_name='my photos/a&b.jpg',
    width=200,
    height=100,
    bboxes=[[20, 10, 60, 40], [10, 35, 205, 95]],
    label_names=['<cup> & "mug"', 'tâble'],
    scores=[0.9, 0.8],
    triplets=[['tâble', 'under', 'cup'], ['cup', ON, 'tâble'], ['cup', 'by', 'tâble']],
    relations=[[1, 0, 7, 0.75], [0, 1, 3, 0.5], [0, 1, 4, 0.25]],
)


def test_the_round_trip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = noise(tmp_path / PREDICTION['file_name'], 0, (200, 100))
    dump(tmp_path / 'predictions.json', [PREDICTION])
    monkeypatch.setattr(sys, 'argv', ['', 'predictions.json', '--predicates', 'holding,by'])
    runpy.run_path(str(ROOT / 'tools/to_label_studio.py'), run_name='__main__')

    (made,) = json.loads((tmp_path / 'tasks.json').read_bytes())
    assert made['data'] == dict(image='/data/local-files/?d=my%20photos/a%26b.jpg')
    assert made['predictions'][0]['score'] == 0.5
    cup, table = PREDICTION['label_names']
    config = ElementTree.parse(tmp_path / 'tasks.xml')
    assert [tag.get('value') for tag in config.iter('Label')] == [cup, table]
    assert [tag.get('value') for tag in config.iter('Relation')] == ['by', 'holding', ON, 'under']

    graphs = read(tmp_path, [made | dict(annotations=made['predictions'])])
    assert image.samefile(graphs[0].path)
    np.testing.assert_allclose(graphs.boxes, [[20, 10, 60, 40], [10, 35, 200, 95]], atol=1e-4)
    assert facts(graphs) == [(cup, 'by', table), (cup, ON, table), (table, 'under', cup)]
    for precious in ('export.json', 'predictions.json'):
        with pytest.raises(InputError, match='not overwritten'):
            write_tasks('predictions.json', precious)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (dict(file_name='../a.jpg'), '--image-root'),
        (dict(scores=[1]), 'must be a list of 2'),
        (dict(relations=[[0, 2, 0, 1]] * 3), 'there are 2 boxes'),
        (dict(width=0), 'must be positive'),
    ],
)
def test_faulty_predictions(tmp_path, monkeypatch, change, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=rf'p.json: record\[0\]: .*{cause}'):
        write_tasks(dump(tmp_path / 'p.json', [PREDICTION | change]), 'tasks.json')
    assert not (tmp_path / 'tasks.json').exists()
