"""Stanford VRD's scores, and the base and novel scores."""

from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmsgg.apis import evaluate
from mmsgg.evaluation import Scorer, format_scores
from mmsgg.utils import InputError

from ..helpers import batch_of, build_model, dump, graph, random_graph, small_coco, vocabulary
from . import reference
from .test_files import record
from .test_scorer import BOXES, noisy_case


def score(cases, names=None, **options):
    scorer = Scorer(names or vocabulary(), **options)
    return scorer.summarize(scorer.match(*case) for case in cases)


def test_vrd_is_pooled_and_one_to_one():
    twice = graph(BOXES, [0, 1], [[0, 1, 0], [0, 1, 0], [0, 1, 1]])
    once = graph(BOXES, [0, 1], [[1, 0, 2]])
    found = graph(BOXES, [0, 1], [[0, 1, 0], [0, 1, 1]], [0.6, 0.4])
    cases = [(twice, replace(found, given_pairs=found)), (once, replace(once, given_pairs=once))]
    scores = score(cases, vrd=True)
    assert scores['R@50'] == pytest.approx(100 * (2 / 3 + 1) / 2)
    for task in ('pred', 'phrase', 'rel'):
        assert (scores[f'vrd-{task}-R@50'], scores[f'vrd-{task}-ng-R@50']) == (50, 75)


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_vrd_agrees_with_plain_loops(seed):
    rng, cases = np.random.default_rng(seed), []
    for boxes in (3, 12):
        truth = random_graph(rng, boxes, 6 * boxes, classes=2)
        rows = random_graph(rng, boxes, 300).relations
        near = truth.boxes + rng.integers(0, 6, truth.boxes.shape) * [-1, -1, 1, 1]
        found, asked = (graph(near, truth.labels, rows, rng.random(300)) for _ in range(2))
        cases.append((truth, replace(found, given_pairs=asked)))
    expected, scores = reference.vrd_scores(cases, 4), score(cases, vrd=True)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@torch.no_grad()
def test_a_model_scores_every_annotated_pair_without_background():
    rng = np.random.default_rng(0)
    truths = [random_graph(rng, *size) for size in ((3, 2), (4, 0), (20, 200))]
    model, batch = build_model().eval(), batch_of(truths)
    pairs, logits = model.forward_by_batch(batch)
    probs = dict(zip(map(tuple, pairs.tolist()), logits[:, :-1].softmax(1), strict=True))
    blind = model.predict_by_batch(replace(batch, relations=None))
    for truth, found, other, start in zip(
        truths, model.predict_by_batch(batch), blind, batch.starts.tolist(), strict=True
    ):
        assert np.array_equal(found.relations, other.relations)
        rows = found.given_pairs.relations.tolist()
        expected = [probs[s + start, o + start][p].item() for s, o, p in rows]
        assert found.given_pairs.relation_scores.tolist() == pytest.approx(expected, rel=1e-4)
        related = {(s, o) for s, o, _ in truth.relations.tolist() if s != o}
        assert {(s, o) for s, o, _ in rows} == related


def test_a_file_needs_the_given_pairs(tmp_path):
    def scores(**changes):
        truth = dump(tmp_path / 'gt.json', small_coco())
        return evaluate(truth, dump(tmp_path / 'pred.json', [record(**changes)]), vrd=True)

    assert (scores()['vrd-pred-R@50'], scores()['vrd-rel-R@50']) == (None, 50)
    assert 'saves them as "given_pairs"' in format_scores(scores())
    asked = scores(given_pairs=[[0, 1, 9, 0.7], [0, 1, 0, 0.3]])
    assert (asked['vrd-pred-R@50'], asked['vrd-pred-ng-R@50']) == (0, 50)
    with pytest.raises(InputError, match=r'given_pairs\[0\] names box 2'):
        scores(given_pairs=[[2, 1, 0, 1]])
    with pytest.raises(InputError, match='must be the annotated ones'):
        scores(given_pairs=[], labels=[5, 0])


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_base_and_novel_scores_agree_with_plain_loops(seed):
    rng = np.random.default_rng(seed)
    cases = [noisy_case(rng) for _ in range(4)]
    scores = score(cases, novel=dict(predicates=['p1', 'p3'], classes=['c2']))
    images = [reference.hits(truth, reference.best(found, 1, 20)) for truth, found in cases]
    for prefix, wanted in {
        'base': lambda t: 2 not in t[:2] and t[2] in (0, 2),
        'novel': lambda t: t[2] in (1, 3),
        'novel-obj': lambda t: t[:2] == (2, 2),
    }.items():
        assert scores[f'{prefix}-R@20'] == pytest.approx(reference.recall(images, wanted))
    for prefix, own in (('base', (0, 2)), ('novel', (1, 3))):
        recalls = [reference.recall(images, lambda t, p=p: t[2] == p) or 0 for p in own]
        assert (scores[f'{prefix}-mR@20'] or 0) == pytest.approx(mean(recalls))


@pytest.mark.parametrize(
    ('novel', 'message'),
    [(['p1'], 'as predicates, as classes'), ({'predicates': ['p9']}, "no predicate 'p9'")],
)
def test_a_faulty_list_of_novel_names_is_refused(novel, message):
    with pytest.raises(InputError, match=message):
        Scorer(vocabulary(), novel=novel)
