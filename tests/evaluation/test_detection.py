from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmsgg.evaluation import detection

from ..helpers import graph, random_graph


def as_coco(graphs):
    coco, rows = COCO(), []
    for image, g in enumerate(graphs):
        for k, (box, label) in enumerate(zip(g.boxes.tolist(), g.labels.tolist(), strict=True)):
            bbox = [*box[:2], box[2] - box[0] + 1, box[3] - box[1] + 1]
            row = dict(image_id=image, category_id=label, bbox=bbox, score=g.scores[k], area=1)
            row['iscrowd'] = int(g.crowd is not None and g.crowd[k])
            rows.append(dict(row, id=len(rows) + 1))
    ids = [{'id': i} for i in range(3)]
    coco.dataset = dict(images=ids, categories=ids, annotations=rows)
    coco.createIndex()
    return coco


@given(st.integers(0, 2**32))
def test_agrees_with_cocos_evaluator(seed):
    rng, truths, found = np.random.default_rng(seed), [], []
    for n in (rng.integers(1, 9), 0, 5):
        crowd = (rng.random(n) < 0.3) & (np.arange(n) > 0)
        truths.append(truth := replace(random_graph(rng, n, 0), crowd=crowd))
        picks, extra = rng.integers(0, max(n, 1), n), random_graph(rng, 3, 0)
        boxes = [*(truth.boxes[picks] + rng.normal(0, 2, (n, 1))), *extra.boxes]
        guess = graph(boxes, [*truth.labels[picks], *extra.labels], [])
        found.append(replace(guess, scores=rng.random(n + 3)))
    theirs = COCOeval(as_coco(truths), as_coco(found), 'bbox')
    theirs.evaluate()
    theirs.accumulate()
    precision = theirs.eval['precision'][0, :, :, 0, -1]
    ours = detection.summarize(list(map(detection.match, truths, found, strict=True)))
    assert ours['mAP'] == pytest.approx(100 * precision[precision > -1].mean())


def test_without_true_boxes_there_is_no_score():
    nothing = graph([], [], [])
    assert detection.summarize([detection.match(nothing, nothing)]) == {'mAP': None}


def test_a_perfect_detector_need_not_find_the_crowd():
    truth = graph([[0, 0, 9, 9], [0, 0, 99, 99]], [0, 0], [])
    found = graph([[50, 50, 59, 59], [0, 0, 9, 9]], [0, 0], [])  # the first is within the crowd
    matches = detection.match(replace(truth, crowd=np.array([False, True])), found)
    assert detection.summarize([matches]) == {'mAP': 100}
