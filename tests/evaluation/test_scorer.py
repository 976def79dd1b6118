import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsgg.evaluation import Scorer
from mmsgg.evaluation.recall import frequency_groups

from ..helpers import graph, random_graph, statistics, vocabulary
from . import reference

BOXES = [[0, 0, 9, 9], [20, 20, 29, 29]]


def score(*cases):
    scorer = Scorer(vocabulary(), statistics([9, 5, 2, 0]), openimages=True)
    return scorer.summarize(scorer.match(*case) for case in cases)


def noisy_case(rng):
    truth = random_graph(rng, rng.integers(2, 7), rng.integers(1, 9))
    guess = random_graph(rng, 2 * len(truth.boxes), rng.integers(0, 300))
    boxes = np.tile(truth.boxes, (2, 1)) + rng.integers(0, 4, guess.boxes.shape) * [-1, -1, 1, 1]
    scores = rng.uniform(0.01, 1, len(guess.relations))
    return truth, graph(boxes, np.tile(truth.labels, 2), guess.relations, scores)


def test_worked_example():
    truth = graph(BOXES, [0, 1], [[0, 1, 0], [0, 1, 1], [1, 0, 1]])
    prediction = graph(BOXES, [0, 1], [[0, 1, 0], [0, 1, 1], [1, 0, 1]], [0.2, 0.9, 0.5])
    scores = score((truth, prediction))
    expected = {
        'R@20': 200 / 3,  # the pair's second predicate is dropped
        'ng-R@20': 100,
        'mR@20': 25,  # one predicate of four
        'ng-mR@20': 50,
        'F@20': 400 / 11,
        'zR@20': 100,
        'R@20/p0': 0,
        'R@20/p1': 100,
        'R@20/p2': None,
        'head-mR@20': 0,
        'body-mR@20': 100,
        'tail-mR@20': None,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_half_overlap_counts_for_recall_but_not_for_open_images():
    prediction = graph([[0, 0, 9, 4], BOXES[1]], [0, 1], [[0, 1, 0]])
    scores = score((graph(BOXES, [0, 1], [[0, 1, 0]]), prediction))
    assert (scores['R@20'], scores['wmAP_rel'], scores['wmAP_phr']) == (100, 0, 100)
    assert scores['score_wtd'] == pytest.approx(60)


def test_empty_images():
    truth, nothing = graph(BOXES, [0, 1], [[0, 1, 0]]), graph([], [], [])
    assert score((truth, truth), (truth, nothing), (nothing, truth))['R@20'] == 50
    assert set(score((nothing, truth)).values()) == {None}


@given(st.integers(0, 2**32))
def test_agrees_with_plain_loops(seed):
    rng = np.random.default_rng(seed)
    cases = [noisy_case(rng) for _ in range(3)]
    expected = reference.scores(cases, 4, seen={(0, 1, 0), (0, 1, 1), (0, 1, 2)})
    scores = score(*cases)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@given(st.integers(0, 2**32))
def test_order_and_repeats_of_rows_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    truth, prediction = noisy_case(rng)
    tied = replace(prediction, relation_scores=prediction.relation_scores.round(1))
    rows = rng.permutation(np.tile(np.arange(len(tied.relations)), 2))
    mixed = replace(
        tied, relations=tied.relations[rows], relation_scores=tied.relation_scores[rows]
    )
    assert score((truth, mixed)) == score((truth, tied))


def test_state_per_image_is_small():
    rng = np.random.default_rng(0)
    cases = random_graph(rng, 20, 30), random_graph(rng, 80, 20_000)
    assert len(pickle.dumps(Scorer(vocabulary(), openimages=True).match(*cases))) < 4000


def test_fifty_predicates_form_the_published_group_sizes():
    groups = frequency_groups(np.arange(50), None)
    assert groups['head'].tolist() == [49, 48, 47, 46]
    assert (len(groups['body']), len(groups['tail'])) == (12, 34)
