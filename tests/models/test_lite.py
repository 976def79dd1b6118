from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from mmsgg.engine.stages.tune import choose
from mmsgg.evaluation.recovery import recovery
from mmsgg.models import PairSampler, PooledCrossEntropy
from mmsgg.models.debiasers import RecallBalance, ScoredPairs
from mmsgg.models.features.geometry import box_code, pair_code
from mmsgg.models.pseudo_labellers import TeacherLabeller
from mmsgg.models.relation_heads import HeadOutput
from mmsgg.models.task_modules.pairs import all_pairs
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from ..helpers import HEADS, batch_of, build_model, graph, random_graph, statistics
from .test_baselines import attached, output
from .test_model import odd_graphs, task_batch

TEACHER = {
    'stages.self_train': dict(
        type='TrainStage', model=dict(pseudo_labeller=dict(type='TeacherLabeller'))
    )
}
THREE = graph([[0, 0, 9, 9]] * 3, [0, 1, 2], [[0, 1, 3], [0, 1, 0], [0, 1, 0], [2, 0, 1]])


@torch.no_grad()
def test_the_logits_are_those_of_one_pair_at_a_time():
    model, batch = build_model(config=HEADS['lite']).eval(), batch_of(odd_graphs())
    head, features, pairs = model.relation_head, model.features(batch), all_pairs(batch)[::37]

    def roles(index):
        code = 2 * box_code(batch.unit_boxes)[index] - 1
        own = torch.cat([head.words(batch.labels[index]), code, features.objects[index]])
        return head.roles(own).chunk(4)

    for (s, o), logits in zip(pairs, head(batch, features, pairs).predicate_logits, strict=True):
        geometry = head.geometry(pair_code(batch.unit_boxes[s, None], batch.unit_boxes[o, None]))[0]
        raw = head.classify(
            head.mix(geometry + roles(s)[0] + roles(o)[1] + roles(s)[2] * roles(o)[3])
        )
        expected = F.pad(
            raw[:-1].softmax(0) * (-raw[-1]).sigmoid(), (0, 1), value=raw[-1].sigmoid()
        )
        torch.testing.assert_close(logits.softmax(0), expected)


def test_a_pair_trains_on_each_of_its_predicates_and_on_those_of_its_reverse():
    batch = batch_of([THREE])
    pairs, labels = PairSampler(every_predicate=True)(batch, 4)
    rows = torch.column_stack([pairs, labels]).tolist()
    assert [row for row in rows if row[2] < 4] == [[0, 1, 0], [0, 1, 3], [2, 0, 1]]
    assert len(rows) == 7
    model = build_model(config=HEADS['lite']).train()
    head = model.relation_head
    with head.recording() as hidden:
        loss = head(batch, model.features(batch), pairs).label_losses(labels)['loss_reverse']
    logs = head.reverse(hidden[0]).log_softmax(1)
    back, forth = rows.index([1, 0, 4]), rows.index([0, 2, 4])
    torch.testing.assert_close(loss, -0.5 * (logs[back, 0] + logs[back, 3] + logs[forth, 1]) / 7)


def test_recall_balance_weighs_a_hit_by_what_it_adds_to_both_recalls():
    seen, balance = output([[0.4, 0.3, 0.1, 0.2]]), attached(RecallBalance('predcls'), [8, 1, 0])
    torch.testing.assert_close(balance.correct(seen, None), seen.logits)
    balance.tuned.fill_(2)
    expected = [0.4 * (1 + 2 * 9 / 24), 0.3 * (1 + 2 * 9 / 3), 0.1, 0.2]
    assert balance.correct(seen, None).exp()[0].tolist() == pytest.approx(expected)
    balance.strength = 0
    torch.testing.assert_close(balance.correct(seen, None), seen.logits)


def counted(triplets):
    """Statistics of three classes and three predicates."""
    rows = np.array(triplets, np.int64).reshape(-1, 4)
    counts = np.bincount(rows[:, 2], rows[:, 3], 3).astype(np.int64)
    return Statistics(rows, rows[:0, :3], counts, 3)


@given(st.integers(0, 999), st.floats(0.01, 1), st.floats(0.5, 9))
def test_recall_balance_corrects_by_the_counts_of_the_pairs_classes(seed, weight, prior):
    rng = np.random.default_rng(seed)
    table = rng.integers(9, size=(3, 3, 3)) * (rng.random((3, 3, 1)) < 0.5)
    known = counted(np.column_stack([np.argwhere(table), table[table > 0]]))
    balance = attached(RecallBalance('predcls', 0, weight, prior), known)
    probs, labels = rng.dirichlet(np.ones(4), 9), torch.tensor([2, 0, 1])
    pairs = torch.cartesian_prod(torch.arange(3), torch.arange(3))
    seen = ScoredPairs(None, pairs, HeadOutput(torch.tensor(probs).float().log(), labels))
    for (s, o), own, result in zip(labels[pairs], probs, balance.correct(seen, None), strict=True):
        related = own[:3].sum()
        mixed = own[:3] ** (1 - weight) * (table[s, o] + prior * own[:3] / related) ** weight
        expected = [*(related * mixed / mixed.sum()), own[3]]
        assert result.softmax(0).tolist() == pytest.approx(expected, abs=1e-5)


def test_recall_balance_stays_finite_for_a_certain_model_and_refuses_bad_options():
    balance = attached(RecallBalance('predcls', 1, count_weight=1), counted([[0, 0, 1, 2]]))
    certain = HeadOutput(torch.tensor([[0.0, -500, -500, 0]]), torch.tensor([0, 0]))
    seen = ScoredPairs(None, torch.tensor([[0, 1]]), certain)
    assert balance.correct(seen, None).isfinite().all()
    for options in ({'strength': -1}, {'count_weight': 3}, {'prior_count': 0}):
        with pytest.raises(InputError, match='RecallBalance needs'):
            RecallBalance('predcls', **options)


def test_tuning_takes_the_strongest_that_keeps_enough_recall():
    rows = [59, 60, 55, 50]
    assert [choose(rows, keep) for keep in (1, 0.9, 0.8)] == [1, 2, 3]


def test_the_teacher_labels_related_pairs_with_rare_predicates_favoured():
    labeller, batch = TeacherLabeller(statistics([8, 1, 0]), 1, 0.3), batch_of([THREE])
    probs = [[0.4, 0.2, 0, 0.4], [0.4, 0.1, 0, 0.5], [0.1, 0.1, 0, 0.8], [0.4, 0.2, 0, 0.4]]
    pairs, labels = all_pairs(batch)[:4], torch.tensor([3, 3, 3, 0])
    labels, pseudo = labeller(batch, pairs, torch.tensor(probs).log(), labels)
    assert (labels.tolist(), pseudo.tolist()) == ([1, 0, 3, 0], [True, True, False, False])


@given(st.integers(0, 999), st.integers(2, 9), st.floats(0, 1))
def test_the_teacher_never_changes_an_annotation(seed, boxes, threshold):
    torch.manual_seed(seed)
    batch = batch_of([random_graph(np.random.default_rng(seed), boxes, boxes)])
    pairs, labels = PairSampler()(batch, 4)
    labeller = TeacherLabeller(statistics([9, 5, 2, 0]), threshold=threshold)
    logits = torch.randn(len(pairs), 5)
    new, pseudo = labeller(batch, pairs, logits, labels)
    assert torch.equal(new != labels, pseudo)
    assert torch.equal(pseudo, (labels == 4) & (logits.softmax(1)[:, :4].sum(1) >= threshold))


def test_the_teacher_is_the_model_at_the_start_of_training():
    model = build_model(config=HEADS['lite'], options=TEACHER).train()
    student, teacher = model.relation_head.classify, model.pseudo_labeller.teacher['relation_head']
    student.bias.data.fill_(1)
    model.before_training(None)
    student.bias.data.fill_(2)
    model.before_training(None)
    assert (teacher.classify.bias == 1).all()
    assert not teacher.training


def test_a_conditional_pseudo_label_says_nothing_about_being_related():
    logits = torch.tensor([[0.3, 0.1, 0.6]] * 2).log().requires_grad_()
    loss, labels = PooledCrossEntropy(2, conditional=True), torch.tensor([1, 1])
    pseudo = torch.tensor([False, True])
    expected = -(np.log(0.1) + np.log(0.6) + 2 * np.log(0.25)) / 2
    assert loss(logits, labels, pseudo).item() == pytest.approx(expected)
    loss.of_pseudo_labels(logits, labels, pseudo).sum().backward()
    torch.testing.assert_close(logits.grad, torch.tensor([[0, 0, 0], [1.5, -1.5, 0]]))


@pytest.mark.parametrize('task', ['predcls', 'sgdet'])
@pytest.mark.parametrize('head', HEADS)
def test_unlabelled_images_teach_nothing_but_their_pseudo_labels(head, task):
    model = build_model(task, config=HEADS[head]).train()
    batch = task_batch(task, [replace(g, relations=g.relations[:0]) for g in odd_graphs()])
    assert model.unlabelled_loss_by_batch(batch)['loss_unlabelled'] > 0
    model.pseudo_labeller.policy.thresholds.fill_(2)
    sum(model.unlabelled_loss_by_batch(batch).values()).backward()
    assert not any(weight.grad.any() for weight in model.parameters() if weight.grad is not None)


def test_recovery_counts():
    hidden = np.array([[0, 1, 0], [0, 1, 1], [2, 3, 0], [4, 5, 0], [4, 5, 0]])
    result = recovery(hidden, np.array([[0, 1, 0], [2, 3, 1], [1, 0, 0], [6, 7, 2]]), 'abc')
    rows = {name: list(row.values()) for name, row in result['predicates'].items()}
    assert rows == {
        'a': [3, 2, 1, 1, 100 / 3, 100],
        'b': [1, 1, 1, 0, 0, 0],
        'c': [0, 1, 0, 0, None, None],
    }
    assert list(result['all'].values()) == [4, 4, 2, 1, 25, 50, 100 / 6]
