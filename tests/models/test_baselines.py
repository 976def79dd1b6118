"""TDE, DLFE, PCPL, BA-SGG, logit adjustment and the frequency baseline, on worked examples."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from mmsgg.models.debiasers import (
    DLFE,
    PCPL,
    LearnedConfidence,
    LogitAdjustment,
    SemanticAdjustment,
    TrainingPairs,
    Undersampling,
)
from mmsgg.models.features.geometry import pair_code
from mmsgg.models.layers.causal import Cause
from mmsgg.models.relation_heads import FrequencyHead, HeadOutput, HeadSpec, RelationHead
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from ..helpers import HEADS, ROOT, batch_of, build_model, graph, graph_set, statistics, vocabulary
from .test_debiasing import scene
from .test_model import odd_graphs, task_batch


def spec_of(counts):
    counts = counts if isinstance(counts, Statistics) else statistics(counts)
    predicates = len(counts.predicate_counts)
    return HeadSpec(3, predicates, 0, 2, 2, True, True, vocabulary(3, predicates), counts)


def attached(debiaser, counts):
    head = RelationHead()
    head.classify = torch.nn.Linear(2, 1)
    debiaser.attach(head, spec_of(counts))
    return debiaser


def output(probs, features=None, labels=(), pseudo=()):
    """Pairs of two objects of class 0, with these probabilities."""
    seen = HeadOutput(torch.tensor(probs).log(), torch.tensor([0, 0]), relation_features=features)
    pairs, mask = torch.tensor([[0, 1]] * len(probs)), [row in pseudo for row in range(len(labels))]
    return TrainingPairs(None, pairs, seen, torch.tensor(labels), torch.tensor(mask))


def learn(debiaser, seen, labels, pseudo=()):
    mask = torch.tensor([row in pseudo for row in range(len(labels))])
    losses = debiaser.losses(replace(seen, labels=torch.tensor(labels), pseudo=mask))
    debiaser.step()
    return losses


def test_logit_adjustment_divides_by_a_power_of_the_prior():
    adjust = attached(LogitAdjustment('predcls', tau=0.5), [64, 36, 0])
    odds = adjust.correct(output([[0.4, 0.3, 0.1, 0.2]]), None).exp()
    assert odds[0].tolist() == pytest.approx([0.4 / 0.8, 0.3 / 0.6, 0.1, 0.2])


def test_dlfe_follows_annotated_pairs_and_does_not_renormalise():
    dlfe = attached(DLFE('predcls'), [5, 5])
    probs = [[0.5, 0.1, 0.4], [0.7, 0.1, 0.2], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6]]
    learn(dlfe, output(probs), [0, 0, 1, 2], pseudo=[2])
    assert dlfe.frequencies.tolist() == pytest.approx([0.9 * 0.03 + 0.1 * 0.6, 0.03])
    scores = dlfe.correct(output(probs), None).softmax(1)[:, :-1]
    quotients = torch.tensor(probs)[:, :-1] / torch.tensor([0.08701, 0.03001])
    torch.testing.assert_close(scores, quotients * 0.03001)


def test_pcpl_weighs_by_independence_and_moves_its_centres():
    pcpl = attached(PCPL('predcls'), [5, 5])
    pcpl.centres = torch.tensor([[0.0, 0], [3, 0], [9, 0]])  # mean distances 4, 3 and 5
    seen = output([[1.0]] * 4, labels=[0, 1, 2, 2])
    weights = torch.tensor([1.09, 0.09, 2.09, 2.09]) / 2
    torch.testing.assert_close(pcpl.loss_weights(seen) / 4, weights / weights.sum())
    learn(pcpl, output([[1.0]] * 3, torch.tensor([[2.0, 6], [4, 0], [5, 4]])), [0, 0, 1])
    torch.testing.assert_close(pcpl.centres, torch.tensor([[1.0, 1], [3.5, 1], [9, 0]]))


def test_undersampling_keeps_the_first_of_each_frequent_predicate():
    graphs = graph_set([scene(0, 1, 0), scene(0, 0, 1, 2), scene(0, 1)])
    kept = Undersampling('predcls', frequent=0.25, limit=2).select(graphs)
    assert [sample.graph.relations[:, 2].tolist() for sample in kept] == [[0, 1, 0], [1, 2], [1]]
    assert Undersampling('predcls', 0.25).select(graphs).predicate_counts().tolist() == [3, 3, 1, 0]


def test_semantic_adjustment_mixes_in_the_mistakes_of_the_frequency_baseline():
    # Between classes 0 and 1 the baseline says 0, and between 1 and 2 it says 1.
    triplets = np.array([[0, 1, 0, 8], [0, 1, 1, 3], [1, 2, 1, 1]])
    counts = Statistics(triplets, np.zeros((0, 3), int), np.array([8, 4, 0]), 3)
    semantic, logits = (
        attached(SemanticAdjustment('predcls'), counts),
        torch.tensor([[8.0, 0, 5, 2]]),
    )
    assert semantic.adjust_logits(None, logits).tolist() == [[8, 3, 5, 2]]
    assert semantic.correct(output(logits.exp().tolist()), None).round().tolist() == [[8, 3, 5, 2]]


@pytest.mark.parametrize('head', HEADS)
def test_fine_tuning_trains_only_the_last_layers(head):
    model = build_model('sgcls', options={'model.fine_tune': True}, config=HEADS[head]).train()
    sum(model.loss_by_batch(batch_of(odd_graphs())).values()).backward()
    trained = {name.split('.')[1] for name, w in model.named_parameters() if w.grad is not None}
    extra = {'motif': {'join'}, 'vctree': {'join'}, 'penet': {'project'}}.get(head, set())
    assert trained == {'classify'} | extra


def test_learned_confidence(monkeypatch):
    teacher = attached(LearnedConfidence('predcls'), [3, 1])
    teacher.confidence = torch.nn.Identity()
    seen = output([[0.3, 0.1, 0.6]] * 3, torch.tensor([[0.8], [0.5], [0.1]]).logit())
    monkeypatch.setattr(torch, 'rand_like', lambda _: torch.tensor([[0.0], [1], [0]]))
    losses = learn(teacher, seen, [0, 1, 2])
    hinted, plain = -math.log(0.8 * 0.75 + 0.2), -math.log(0.25)
    assert losses['loss_hinted'].item() == pytest.approx((hinted / 3 + plain) / (4 / 3))
    assert losses['loss_confidence'].item() == pytest.approx(-0.1 * math.log(0.8 * 0.5) / 2)
    assert teacher.price.item() == pytest.approx(0.1 / 0.99)
    assert teacher.correct(seen, None).exp()[0].tolist() == pytest.approx([0.6, 0.2, 0.2])


def test_a_cause_keeps_a_running_mean_that_forgets_its_start():
    cause = Cause(1)
    for rows in ([], [1.0, 3], [], [5.0]):
        cause(torch.tensor(rows)[:, None])
        cause.update(rate=0.5)
    cause.eval().removed = True
    assert cause(torch.zeros(2, 1))[:, 0].tolist() == [(0.25 * 2 + 0.5 * 5) / 0.75] * 2


@pytest.mark.parametrize('head', ['motif', 'vctree'])
def test_tde_is_the_classifier_on_the_difference_of_two_contexts(head):
    model = build_model('sgcls', config=ROOT / f'configs/baselines/tde_{head}_vg.py').train()
    batch, head = batch_of(odd_graphs()), model.relation_head
    assert {'loss_context', 'loss_visual', 'loss_frequency'} < model.loss_by_batch(batch).keys()
    model.after_step()
    with torch.no_grad(), head.recording() as contexts:
        seen = model.eval().infer(batch)
    real, average = contexts
    torch.testing.assert_close(seen.logits, (real - average) @ head.classify.weight.T)
    assert (real - average).abs().max() > 0.1
    codes = pair_code(*batch.unit_boxes[seen.pairs].unbind(1))
    torch.testing.assert_close(head.causal.geometry[0].mean[0], codes.mean(0))


def test_tde_refuses_a_head_without_causes():
    with pytest.raises(InputError, match='this BGNNHead has none'):
        build_model(options={'model.debiasers.tde.type': 'TDE'}, config=HEADS['bgnn'])


@pytest.mark.parametrize('task', ['predcls', 'sgdet'])
@pytest.mark.parametrize('head', HEADS)
def test_the_methods_work_around_any_head(head, task):
    kinds = ('DLFE', 'PCPL', 'LogitAdjustment', 'SemanticAdjustment', 'LearnedConfidence')
    options = {'model.debiasers': {kind: dict(type=kind) for kind in kinds}}
    model, batch = (
        build_model(task, options=options, config=HEADS[head]),
        task_batch(task, odd_graphs()),
    )
    with torch.autocast('cpu', torch.bfloat16):
        sum(model.train().loss_by_batch(batch).values()).backward()
    model.after_step()
    assert model.debiasers[-1].confidence.weight.grad.abs().sum() > 0
    assert all(buffer.isfinite().all() for buffer in model.buffers())
    with torch.no_grad():
        assert np.isfinite(model.eval().predict_by_batch(batch)[-1].relation_scores).all()


def test_the_frequency_head_counts():
    counts = replace(statistics([1, 3]), overlaps=np.array([[0, 1, 5], [1, 0, 5]]))
    batch = batch_of([graph([[0, 0, 9, 9]] * 2, [0, 1], [])])
    seen = FrequencyHead(spec_of(counts)).eval()(batch, None, torch.tensor([[0, 1], [1, 0]]))
    assert seen.predicate_logits[0].softmax(0).tolist() == pytest.approx([0.1, 0.3, 0.6], abs=2e-3)
    assert seen.predicate_logits[1, :-1].argmax() == 1
