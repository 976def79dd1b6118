from math import log

import pytest
import torch

from projects.reldn import GraphicalContrastiveLosses
from projects.reldn.reldn_head import spatial_code

from ..helpers import batch_of, graph
from .published import spec, training_pairs


def test_the_spatial_code_of_a_worked_example():
    subject, object_ = [0, 0, 0.2, 0.4], [0.4, 0.2, 0.8, 0.4]
    expected = [
        *(2.5, 0.25, log(2), log(0.5), -1.25, -0.5),
        *(1.5, 0, log(4), 0, -0.375, 0),
        *(0.25, 0.25, log(0.5), log(0.5), -0.5, -0.5),
        *(*subject, 0.08, *object_, 0.08),
    ]
    code = spatial_code(torch.tensor([subject]), torch.tensor([object_]))
    assert code[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize('anchor', ['subject', 'object'])
def test_the_contrastive_losses_of_a_worked_example(anchor):
    batch = batch_of([graph([[0, 0, 9, 9]] * 6, [0, 1, 2, 1, 2, 1], [])])
    pairs = torch.tensor([[0, partner] for partner in range(1, 6)])
    # Two true partners, two false ones and a pseudo-label: each one's guess and its affinity.
    labels, guesses, affinities = [0, 1, 4, 4, 2], [3, 1, 1, 0, 2], [0.5, 0.9, 0.4, 0.6, 0.01]
    probs = torch.full((5, 5), 1e-9)
    probs[range(5), guesses], probs[:, 4] = torch.tensor(affinities), 1 - torch.tensor(affinities)
    debiaser = GraphicalContrastiveLosses('predcls')
    debiaser.attach(None, spec())
    pairs = pairs if anchor == 'subject' else pairs.flip(1)
    losses = debiaser.losses(training_pairs(batch, pairs, probs.log(), labels, pseudo=[4]))
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            'loss_any_partner': (0.2 - 0.5 + 0.6) / 2,
            'loss_same_class': 0.5 * ((0.2 - 0.5 + 0.4) + 0) / 3,
            'loss_same_predicate': 0.1 * ((0.2 - 0.5 + 0.6) + 0) / 3,
        },
        abs=1e-6,
    )
