"""Transforms must leave every relation true of the picture that they give."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmsgg.datasets.transforms import Pipeline
from mmsgg.structures import Sample, Vocabulary
from mmsgg.utils import InputError

from ..helpers import graph

NAMES = ('cup', 'left hand', 'right hand'), ('on', 'to the left of', 'to the right of', 'Left_side')
VOCABULARY = Vocabulary(*NAMES, (1, 2, 3), (1, 2, 3, 4))
BOXES = [[4, 4, 24, 24], [36, 8, 56, 30], [72, 40, 96, 60], [8, 50, 30, 76]]
COLOURS = np.array([[250, 0, 0], [0, 250, 0], [0, 0, 250], [250, 250, 0]])
RELATIONS = [[0, 1, 1], [2, 1, 2], [0, 3, 0], [3, 2, 1]]
OURS = [
    dict(type='RandomFlip'),
    dict(type='RandomCrop', min_side=0.4),
    dict(type='Resize', scale=(150, 90)),
    dict(type='ColorJitter', brightness=0.1, contrast=0.1, saturation=0.1),
]
MMDETS = [
    dict(type='mmdet.RandomFlip', prob=0.5),
    dict(type='mmdet.RandomCrop', crop_size=(70, 70)),
    dict(type='mmdet.FilterAnnotations', min_gt_bbox_wh=(6, 6)),
    dict(type='mmdet.Resize', scale=(150, 90)),
]


def scene(relations=RELATIONS):
    pixels = np.zeros((80, 100, 3), np.uint8)
    for (x1, y1, x2, y2), colour in zip(BOXES, COLOURS, strict=True):
        pixels[y1:y2, x1:x2] = colour
    own = replace(graph(BOXES, [0, 1, 0, 0], relations), fields={'track': torch.arange(4)})
    return Sample(1, '', (100, 80), own), Image.fromarray(pixels)


@pytest.mark.parametrize('transforms', [OURS, MMDETS], ids=['ours', 'mmdet'])
@given(st.integers(0, 2**31))
def test_boxes_follow_their_pixels_and_relations_their_boxes(transforms, seed):
    sample, image = Pipeline(transforms, VOCABULARY)(*scene(), seed)
    new, tracks = sample.graph, sample.graph.fields['track'].numpy()
    assert sample.size == image.size
    x, y = ((new.boxes[:, :2] + new.boxes[:, 2:]) / 2).astype(int).T
    assert np.abs(np.asarray(image)[y, x] - COLOURS[tracks]).max() < 70
    kept = [row[:2] for row in RELATIONS if {*row[:2]} <= {*tracks}]
    assert tracks[new.relations[:, :2]].tolist() == kept != []
    for subject, other, predicate in new.relations:
        assert predicate == (0 if tracks[other] == 3 else 1 if x[subject] < x[other] else 2)


def test_a_flip_swaps_left_and_right_in_classes_too_and_needs_no_pixels():
    flip = Pipeline([dict(type='RandomFlip', prob=1)], VOCABULARY)
    new = flip(scene()[0], None)[0].graph
    assert new.boxes[0].tolist() == [76, 4, 96, 24]
    assert (new.labels.tolist(), new.relations[:, 2].tolist()) == ([0, 2, 0, 0], [2, 1, 0, 2])


def test_an_image_with_a_predicate_without_a_mirror_image_is_not_flipped():
    flip = Pipeline([dict(type='RandomFlip', prob=1)], VOCABULARY)
    assert flip(*scene([[0, 1, 3]]))[0].graph.boxes.tolist() == BOXES


def forgetful(results):
    return results | {'gt_bboxes': results['gt_bboxes'][:2], 'gt_bboxes_labels': np.zeros(2, int)}


@pytest.mark.parametrize(
    ('transform', 'training', 'cause'),
    [
        (forgetful, True, 'does not tell which it keeps'),
        (dict(type='mmdet.RandomFlip', prob=1.0, direction='vertical'), True, 'vertical flip'),
        (dict(type='RandomFlip', prob=1), False, 'may only resize and recolour'),
    ],
)
def test_a_transform_that_would_make_relations_wrong_is_refused(transform, training, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline([transform], VOCABULARY, training)(*scene())
