from dataclasses import replace
from math import log

import pytest
import torch

from projects.dt2_acbs import ACBS, DT2Head
from projects.dt2_acbs.dt2_head import BalancedOutput, relative_geometry

from ..helpers import batch_of, graph, graph_set
from .published import inputs, spec, training_pairs

BOXES = [[0, 0, 9, 9]] * 2
# Predicate 0 in five images of the class 0, and predicate 1 in one image of the classes 0 and 1.
SCENES = [graph(BOXES, [0, 0], [[0, 1, 0]])] * 5 + [graph(BOXES, [0, 1], [[0, 1, 1]])]


def fitted(**options):
    debiaser = ACBS('sgcls', **options)
    debiaser.fit(graph_set(SCENES), seed=0)
    return debiaser


def test_the_geometry_of_a_worked_example():
    code = relative_geometry(torch.tensor([[0, 0, 0.2, 0.4]]), torch.tensor([[0.4, 0.2, 0.8, 0.3]]))
    assert code[0].tolist() == pytest.approx([-2, -0.5, -3, 0.25, 0.25, 2, 0.5, 5 / 6])


def test_every_predicate_and_background_get_the_same_share():
    debiaser = fitted()
    assert debiaser.repeats(graph_set(SCENES)).tolist() == [1, 1, 1, 1, 1, 3]
    labels = torch.tensor([0] * 5 + [1] * 3 + [4] * 8)
    scored = training_pairs(batch_of(SCENES), [[0, 1]] * 16, torch.zeros(16, 5), labels.tolist())
    shares = torch.bincount(labels, debiaser.loss_weights(scored)) / 16
    assert shares.tolist() == pytest.approx([0.5, 0.5, 0, 0, 0.5])
    # The repeated images have 13 boxes of class 0, and 3 of class 1.
    assert debiaser.class_weights.tolist() == pytest.approx([8 / 13, 8 / 3, 0])


def test_the_object_losses_of_a_worked_example():
    batch = batch_of(SCENES[-1:])
    student = torch.zeros(2, 4, requires_grad=True)
    teacher = (2 * torch.tensor([[3.0, 1, 1, 1], [1, 1, 1, 1]]).log()).requires_grad_()
    output = BalancedOutput(torch.zeros(1, 5), batch.labels, student_and_teacher=(student, teacher))
    scored = replace(training_pairs(batch, [[0, 1]], None, [1]), output=output)
    losses = fitted(temperature=2).losses(scored)
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            'loss_teacher': 4 / 3 * (log(12 / 9) + log(4)) / 2,
            'loss_student': (8 / 13 + 8 / 3) * log(4) / 2,
            'loss_distillation': 0.2 * 4 * 8 / 13 * (log(2) / 2 + log(2 / 3) / 2) / 2,
        }
    )
    losses['loss_distillation'].backward()
    assert teacher.grad is None and student.grad.any()


def test_the_second_stage_trains_only_classifiers_that_the_first_has_left_alone():
    head = DT2Head(spec(labels_given=False), width=8)

    def trained():
        return {name.split('.')[0] for name, one in head.named_parameters() if one.requires_grad}

    assert trained() == {'labels', 'ends', 'geometry', 'mix', 'entities', 'first'}
    fitted().attach(head, head.spec)
    assert trained() == {'second'} and head.classify is head.second[0]
    head.train()(*inputs())
    assert not head.mix[0].running_mean.any()
