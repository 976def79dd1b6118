import re

import pytest

from mmsgg.apis import run_training
from mmsgg.config import load_config
from mmsgg.datasets import SPLITS, OpenImagesDataset
from mmsgg.utils import InputError

from ..helpers import ROOT, dump, noise


def miniature(root, copies=0, **changes):
    boxes = [[10, 20, 60, 70], [30.5, 40, 90, 79]]
    records = [
        dict(img_fn='000a1', img_size=[100, 80], bbox=boxes, det_labels=[2, 0], rel=[[1, 0, 1]]),
        dict(img_fn='0007', img_size=[50, 60], bbox=[], det_labels=[], rel=[]),
        dict(img_fn='b', img_size=[99, 99], bbox=boxes, det_labels=[1, 1], rel=[[0, 1, 0]])
        | changes,
    ]
    dump(
        root / 'annotations/categories_dict.json',
        dict(obj=['man', 'dog', 'hat'], rel=['at', 'wears']),
    )
    records += [records[-1] | changes | {'img_fn': f'c{k}'} for k in range(copies)]
    for split in SPLITS:
        dump(root / f'annotations/vrd-{split}-anno.json', records)
    return OpenImagesDataset(str(root), str(root / 'cache'))


def test_reading(tmp_path):
    first, empty, last = miniature(tmp_path).split('val')
    assert (first.path, first.size) == (str(tmp_path / 'images/000a1.jpg'), (100, 80))
    assert first.graph.boxes.tolist() == [[10, 20, 60, 70], [30.5, 40, 90, 79]]
    assert (first.graph.triplets().tolist(), last.graph.triplets().tolist()) == (
        [[0, 2, 1]],
        [[1, 1, 0]],
    )
    assert (empty.image_id, len(empty.graph.boxes)) == ('0007', 0)


@pytest.mark.parametrize(
    ('changes', 'cause'),
    [
        (dict(rel=[[0, 1, -1]]), 'rel names -1, but there are 2 predicates'),
        (dict(det_labels=[1, 3]), 'det_labels names 3, but there are 3 classes'),
        (dict(det_labels=[1]), 'must be a list of 2'),
        (dict(img_size=[99, None]), 'not a usable number'),
    ],
)
def test_a_stray_record_is_left_out_but_many_are_an_error(tmp_path, changes, cause, caplog):
    fault = rf'vrd-train-anno.json: record\[2\] \(img_fn .*{cause}'
    assert len(miniature(tmp_path, **changes).split('train')) == 2
    assert re.search(rf'Left out 1 image.*{fault}', caplog.text)
    with pytest.raises(InputError, match=fault):
        miniature(tmp_path, copies=3, **changes).split('train')


def test_many_backward_boxes_are_an_error(tmp_path):
    with pytest.raises(InputError, match=r'4 box\(es\) with a negative size among 6.*image b'):
        miniature(tmp_path, copies=1, bbox=[[50, 50, 10, 10]] * 2).split('train')


def test_a_size_that_is_off_by_a_pixel_is_mended(tmp_path, caplog):
    noise(tmp_path / 'images/000a1.jpg', 0, (101, 80))
    noise(tmp_path / 'images/b.jpg', 0, (50, 50))
    first, _ = miniature(tmp_path).split('test')
    assert first.size == first.load_image().size == (101, 80)
    assert 'mended 1 size(s) off by a pixel or two, the first in image 000a1' in caplog.text
    assert 'left out 1 image(s) of another size than recorded' in caplog.text


def test_a_run_gives_the_open_images_scores(tmp_path):
    miniature(tmp_path)
    options = {
        'work_dir': str(tmp_path / 'run'),
        'cache_dir': str(tmp_path / 'cache'),
        'word_vectors.type': 'LearnedWordVectors',
        'train_cfg': dict(max_iters=40, validations=1),
    }
    config = ROOT / 'configs/baselines/plain_motif_vg.py'
    scores = run_training(load_config(config, None, 'oiv6', str(tmp_path), 'layout', options))
    assert scores['score_wtd'] == 100
