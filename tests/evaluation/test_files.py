import json

import pytest

from mmsgg.apis import evaluate
from mmsgg.evaluation import format_scores
from mmsgg.utils import InputError

from ..helpers import dump, python, small_coco


def record(**changes):
    boxes = [[10, 10, 40, 50], [20, 30, 80, 70]]
    right = dict(image_id=7, bboxes=boxes, labels=[0, 5], scores=[1, 1], relations=[[0, 1, 0, 0.5]])
    return right | changes


@pytest.fixture
def truth(tmp_path):
    return dump(tmp_path / 'gt.json', small_coco())


@pytest.mark.parametrize('task', ['predcls', 'sgcls', 'sgdet'])
def test_golden_scores(shared, tmp_path, task):
    data, out = shared / 'data/layout', tmp_path / 'scores.json'
    arguments = (
        data / 'val.json',
        shared / f'golden/{task}.json',
        '--train-ann',
        data / 'train.json',
    )
    assert python('tools/evaluate.py', *arguments, '--openimages', '--out', out).returncode == 0
    expected = json.loads((shared / 'golden/expected.json').read_text())[task]
    scores = json.loads(out.read_text())
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_an_image_without_a_record_scores_zero(truth, tmp_path, caplog):
    scores = evaluate(truth, dump(tmp_path / 'pred.json', [record()]))
    assert (scores['R@20'], scores['zR@20']) == (50, None)
    assert 'lacks 1 of the images' in caplog.text


def test_byte_order_mark_and_string_ids(truth, tmp_path):
    text = json.dumps([record(image_id='7', labels=['0', 5.0], relations=[[0.0, 1.0, '0', 1]])])
    (tmp_path / 'pred.json').write_text(text, encoding='utf-8-sig')
    assert evaluate(truth, tmp_path / 'pred.json')['R@20'] == 50


def test_zero_shot_goes_by_name(truth, tmp_path):
    train = small_coco()
    train['rel_categories'] = [{'id': 0, 'name': 'near'}, {'id': 9, 'name': 'under'}]
    files = dump(tmp_path / 'pred.json', [record()]), dump(tmp_path / 'train.json', train)
    # Only 'on' is unseen, and that is the one predicted.
    assert evaluate(truth, *files)['zR@20'] == 100


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'image_id': 0}, 'an earlier record is for the same image'),
        ({'image_id': 3}, 'has no such image'),
        ({'labels': [0, 1]}, 'label 1 is not an id'),
        ({'labels': [0]}, 'one entry for each of the 2 boxes'),
        ({'bboxes': [[9, 9, 1, 1], [0, 0, 1, 1]]}, 'ends before it starts'),
        ({'relations': [[0, 2, 0, 1]]}, r'relations\[0\] names box 2'),
        ({'relations': [[0, 1, 4, 1]]}, 'predicate 4 is not an id'),
        ({'relations': [[0, 1, 0]]}, 'must be a list of'),
        ({'relations': [[0, 1, 0, None]]}, 'not a usable number'),
        ({'relations': [[0, 1, 0, float('nan')]]}, 'Near: .*NaN'),
        ({'format_version': 2}, 'needs a newer mmsgg'),
    ],
)
def test_a_bad_record_is_named(truth, tmp_path, changes, message):
    path = dump(tmp_path / 'pred.json', [record(image_id=0), record(**changes)])
    with pytest.raises(InputError, match=rf'pred\.json.*record\[1\].*{message}'):
        evaluate(truth, path)


def test_swapped_arguments_are_named(truth):
    with pytest.raises(InputError, match='is not a prediction file'):
        evaluate(truth, truth)


def test_no_model_library_is_imported(truth, tmp_path):
    path = dump(tmp_path / 'pred.json', [record()])
    result = python('-X', 'importtime', 'tools/evaluate.py', truth, path)
    assert '50.00' in result.stdout
    assert ' torch' not in result.stderr


def test_the_table_says_how_many_predicates_are_absent(tmp_path):
    coco = small_coco()
    del coco['rel_annotations'][0]
    scores = evaluate(dump(tmp_path / 'gt.json', coco), dump(tmp_path / 'pred.json', [record()]))
    assert (scores['R@20'], scores['mR@20']) == (100, 50)
    assert '1 of the 2 predicates are absent' in format_scores(scores)
    assert 'cannot exceed 50.0' in format_scores(scores)


def test_a_name_that_the_annotations_lack_is_a_wrong_answer(truth, tmp_path):
    named = dict(
        relations=[[0, 1, 77, 0.9], [0, 1, 0, 0.5]], triplets=[['', 'under', ''], ['', 'ON', '']]
    )
    scores = evaluate(truth, dump(tmp_path / 'pred.json', [record(**named)]))
    assert (scores['R@20'], scores['ng-R@20']) == (0, 50)


def test_the_id_of_a_twin_name_is_read(tmp_path):
    coco = small_coco()
    coco['rel_categories'].append({'id': 12, 'name': 'On '})
    path = dump(tmp_path / 'pred.json', [record(relations=[[0, 1, 12, 0.5]])])
    assert evaluate(dump(tmp_path / 'gt.json', coco), path)['R@20'] == 50


def test_the_zero_shot_set_and_the_groups_can_be_listed(truth, tmp_path):
    lists = [
        *('--zero-shot', dump(tmp_path / 'unseen.json', [['人', 'on', 'cheval']])),
        *('--groups', dump(tmp_path / 'groups.json', dict(head=['near'], body=[]))),
    ]
    path, out = dump(tmp_path / 'pred.json', [record()]), tmp_path / 'scores.json'
    assert python('tools/evaluate.py', truth, path, *lists, '--out', out).returncode == 0
    scores = json.loads(out.read_text())
    assert [scores[f'{key}@20'] for key in ('zR', 'head-mR', 'body-mR', 'tail-mR')] == [
        100,
        0,
        None,
        100,
    ]
    assert json.loads((tmp_path / 'scores.info.json').read_text())['predictions'] == str(path)
    with pytest.raises(InputError, match="no predicate 'naer'; the closest are 'near'"):
        evaluate(truth, path, groups=dict(head=['naer'], body=[]))
