from dataclasses import replace

import numpy as np
import pytest
import torch

from mmsgg.models import FrequencyBias
from mmsgg.models.features.pooling import pool_regions
from mmsgg.utils import InputError

from ..helpers import batch_of, build_model, graph, random_graph, statistics

SETUPS = [('predcls', 'tiny'), ('sgcls', 'tiny'), ('predcls', 'layout')]
CUDA = pytest.param(
    'cuda', marks=pytest.mark.skipif(not torch.cuda.is_available(), reason='no GPU')
)


def odd_graphs():
    rng = np.random.default_rng(0)
    flat = graph([[5, 5, 5, 5], [5, 5, 5, 9], [120, 120, 130, 130]], [0, 1, 2], [[0, 1, 3]])
    return [flat, *(random_graph(rng, n, n) for n in (0, 1, 2, 40))]


@pytest.mark.parametrize('device', ['cpu', CUDA])
@pytest.mark.parametrize('mixed', [False, True])
@pytest.mark.parametrize(('task', 'detector'), SETUPS)
def test_a_step_reaches_every_trained_weight(task, detector, mixed, device):
    model = build_model(task, detector).to(device).train()
    batch = batch_of(odd_graphs()).to(device)
    with torch.autocast(device, torch.bfloat16, enabled=mixed):
        losses = model.loss(batch)
    sum(losses.values()).backward()
    assert ('loss_object' in losses) == (task == 'sgcls')
    assert model.pseudo_labeller.pending[4].sum() > 0
    assert not model.detector.training
    for name, weight in model.named_parameters():
        frozen = name.startswith(('detector.', 'frequency_bias.'))
        assert weight.grad is None if frozen else weight.grad.isfinite().all(), name


@pytest.mark.parametrize(('task', 'detector'), SETUPS)
@torch.no_grad()
def test_predictions_do_not_depend_on_the_batch(task, detector):
    model, graphs = build_model(task, detector).eval(), odd_graphs()
    for truth, together in zip(graphs, model.predict(batch_of(graphs)), strict=True):
        (alone,) = model.predict(batch_of([truth]))
        assert np.array_equal(alone.boxes, truth.boxes)
        assert np.array_equal(alone.labels, together.labels)
        assert (len(alone.relations) > 0) == (len(truth.boxes) > 1)
        np.testing.assert_allclose(alone.relation_scores, together.relation_scores, rtol=1e-4)


@torch.no_grad()
def test_sgcls_does_not_read_labels():
    model, truth = build_model('sgcls').eval(), odd_graphs()[-1]
    (a,), (b,) = (
        model.predict(batch_of([g])) for g in (truth, replace(truth, labels=0 * truth.labels))
    )
    assert np.array_equal(a.labels, b.labels)
    assert np.array_equal(a.relation_scores, b.relation_scores)
    assert (a.scores < 1).all()


@pytest.mark.parametrize(('task', 'detector'), [('sgcls', 'layout'), ('sgdet', 'tiny')])
def test_an_unsupported_task_is_refused(task, detector):
    with pytest.raises(InputError, match=f'cannot do the task {task}'):
        build_model(task, detector)


def test_frequency_bias():
    counts = replace(statistics([3, 1], classes=2), overlaps=np.array([[0, 5], [5, 0]]))
    logits, labels = torch.zeros(2, 3), torch.tensor([[0, 1], [1, 0]])
    expected = (torch.tensor([[0.3, 0.1, 0.6], [0, 0, 1]]) + 0.001).log()
    torch.testing.assert_close(FrequencyBias(counts, in_training=True)(logits, labels), expected)
    at_test = FrequencyBias(counts, in_training=False, weight=0.5)
    assert torch.equal(at_test(logits, labels), logits)
    torch.testing.assert_close(at_test.eval()(logits, labels), expected / 2)


def test_pooling_weighs_cells_by_area():
    maps = torch.tensor([[0.0, 0, 0, 0], [1, 2, 3, 4]]).view(2, 2, 2, 1)
    boxes = torch.tensor([[0, 0, 1, 1], [0.25, 0, 1, 0.5], [-1, 0.5, 0.5, 2], [0.6, 0, 0.4, 1]])
    pooled = pool_regions(maps, torch.ones(4, dtype=torch.long), boxes)
    assert pooled[:, 0].tolist() == pytest.approx([2.5, 5 / 3, 3, 0])
