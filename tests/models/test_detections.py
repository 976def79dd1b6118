from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from mmsgg.models.background import IGNORED
from mmsgg.models.detections import label_detections, label_nms
from mmsgg.models.task_modules.pairs import PairSampler

from ..helpers import batch_of, graph, random_graph


def obvious_label_nms(boxes, probs):
    """(n, C, 4) boxes of one image, measured inclusively."""
    boxes, probs, labels = boxes + torch.tensor([0, 0, 1, 1]), probs.clone(), {}
    while len(labels) < len(probs):
        cells = [(i, c) for i in range(len(probs)) if i not in labels for c in range(3)]
        i, c = max(cells, key=lambda cell: probs[cell])
        labels[i] = c
        probs[box_iou(boxes[:, c], boxes[i, c][None])[:, 0] >= 0.5, c] = 0
    return [labels[i] for i in range(len(labels))]


@given(st.lists(st.integers(0, 7), min_size=1, max_size=3), st.booleans())
def test_label_nms(counts, per_class):
    torch.manual_seed(sum(counts))
    graphs = [random_graph(np.random.default_rng(0), n, 0) for n in counts]
    batch = batch_of(graphs, graphs)
    boxes = torch.tensor([0, 0, 30, 30]) + 16 * torch.rand(sum(counts), 3 if per_class else 1, 4)
    batch.boxes[:] = boxes[:, 0]
    batch.features.update({'class_boxes': boxes} if per_class else {})
    probs = torch.rand(sum(counts), 3)
    images = zip(boxes.expand(-1, 3, 4).split(counts), probs.split(counts), strict=True)
    assert label_nms(batch, probs).tolist() == [
        c for one in images for c in obvious_label_nms(*one)
    ]


def strip(x, width=10):
    return [x, 0, x + width, 10]


def test_detections_take_labels_and_relations_from_their_own_image():
    truth = graph([strip(0), strip(30)], [2, 1], [[0, 1, 3], [1, 1, 0]])
    found = graph([strip(31), strip(60), strip(1), strip(0, 21)], [0] * 4, [])
    other = graph([strip(60), strip(0)], [0, 0], [[0, 1, 2]])
    batch = label_detections(batch_of([other, truth], [graph([strip(30)], [0], []), found]), 3)
    assert batch.labels.tolist() == [3, 1, 3, 2, 3]
    assert batch.relations.tolist() == [[3, 1, 3]]
    assert [part.tolist() for part in PairSampler()(batch, 4)] == [[[1, 3], [3, 1]], [4, 3]]


def test_four_pairs_are_drawn_by_fit_and_the_others_are_not_background():
    truth = graph([strip(0), strip(30)], [0, 1], [[0, 1, 2]])
    found = graph([strip(30), *[strip(0)] * 3, *[strip(0, 5.1)] * 3], [0] * 7, [])
    drawn = Counter()
    for _ in range(200):
        batch = label_detections(batch_of([truth], [found]), 3)
        assert sorted(batch.relations[:, 2].tolist()) == [IGNORED] * 2 + [2] * 4
        pairs, labels = PairSampler()(batch, 4)
        assert labels[pairs[:, 1] == 0].tolist() == [2] * 4
        drawn.update(pairs[labels == 2, 0].tolist())
    # The exact chance of a perfect box is 0.78; that of a half one, 0.55.
    assert (drawn[1] + drawn[2] + drawn[3]) / 600 == pytest.approx(0.78, abs=0.05)


def test_background_pairs_can_come_from_the_best_detections():
    truth = graph([strip(11 * i) for i in range(8)], [0] * 8, [[6, 7, 1]])
    batch = label_detections(batch_of([truth], [truth]), 3)
    batch.features['logits'] = torch.eye(4)[[0] * 8] * torch.tensor([9, 9, 9, *[0] * 5])[:, None]
    seen = set()
    for _ in range(30):
        pairs, labels = PairSampler(max_pairs=4, by_score=True)(batch, 4)
        assert sorted(labels.tolist()) == [1, 4, 4, 4]
        seen |= set(map(tuple, pairs[labels == 4].tolist()))
    assert seen == {(s, o) for s in range(3) for o in range(3) if s != o}
