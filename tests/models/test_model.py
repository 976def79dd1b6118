from dataclasses import replace

import numpy as np
import pytest
import torch

from mmsgg.models import FrequencyBias
from mmsgg.models.features.pooling import pool_regions
from mmsgg.utils import InputError

from ..helpers import DEVICES, HEADS, batch_of, build_model, graph, random_graph, statistics

SETUPS = [(head, task, 'tiny') for head in HEADS for task in ('predcls', 'sgcls', 'sgdet')]
SETUPS += [(head, 'predcls', 'layout') for head in HEADS if head != 'sepir']
QUICK = [(head, 'predcls', 'layout') for head in ('motif', 'vctree', 'bgnn', 'penet')]
QUICK += [('lite', task, 'tiny') for task in ('sgcls', 'sgdet')]


def odd_graphs():
    rng = np.random.default_rng(0)
    flat = graph([[5, 5, 5, 5], [5, 5, 5, 9], [120, 120, 130, 130]], [0, 1, 2], [[0, 1, 3]])
    return [flat, *(random_graph(rng, n, n) for n in (0, 1, 2, 24))]


def task_batch(task, graphs):
    """In SGDet, the detections are the true boxes and a few of them moved."""
    if task != 'sgdet':
        return batch_of(graphs)
    detections = [
        graph([*g.boxes, *(g.boxes[2:7] + 2.5)], [*g.labels, *g.labels[2:7]], []) for g in graphs
    ]
    return batch_of(graphs, detections)


def assert_trained(model):
    for name, weight in model.named_parameters():
        frozen = name.startswith(('detector.', 'frequency_bias.', 'relation_head.encoder.'))
        assert weight.grad is None if frozen else weight.grad.isfinite().all(), name


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('mixed', [False, True])
@pytest.mark.parametrize(('head', 'task', 'detector'), SETUPS)
def test_a_step_reaches_every_trained_weight(head, task, detector, mixed, device):
    model = build_model(task, detector, config=HEADS[head]).to(device).train()
    batch = task_batch(task, odd_graphs()).to(device)
    with torch.autocast(device, torch.bfloat16, enabled=mixed):
        losses = model.loss_by_batch(batch)
    sum(losses.values()).backward()
    refined = task == 'sgcls' or (task == 'sgdet' and not head.startswith(('bgnn', 'hetsgg')))
    assert ('loss_object' in losses) == (refined and head != 'lite')
    assert model.pseudo_labeller.pending[4].sum() > 0
    assert not model.detector.training
    assert_trained(model)


@pytest.mark.parametrize(('head', 'task', 'detector'), SETUPS)
def test_every_trained_weight_gets_a_gradient_that_is_not_zero(head, task, detector):
    model = build_model(task, detector, config=HEADS[head]).train()
    trained = {name: w for name, w in model.named_parameters() if w.requires_grad}
    graphs = [random_graph(np.random.default_rng(0), n, n) for n in (5, 9)]
    idle, optimizer = set(trained), torch.optim.Adam(trained.values())
    for _ in range(3):  # a layer that starts at zero blocks those before it in the first step
        optimizer.zero_grad()
        sum(model.loss_by_batch(task_batch(task, graphs)).values()).backward()
        idle -= {name for name, weight in trained.items() if weight.grad.any()}
        optimizer.step()
    # As in the reference code: BGNN's slopes start where they are clamped, its last object states
    # feed only the object classifier, and PE-Net's gates weigh visual features.
    exempt = ['slope']
    if getattr(model.relation_head, 'classify_objects', True) is None:
        exempt.append('steps.2.update_objects')
    if (head, detector) == ('penet', 'layout'):
        exempt.append('.gate.')
    assert not {name for name in idle if not any(part in name for part in exempt)}


@pytest.mark.parametrize('found', [0, 1, 3])
@pytest.mark.parametrize('head', HEADS)
def test_a_step_survives_a_detector_that_finds_nothing_right(head, found):
    model = build_model('sgdet', config=HEADS[head]).train()
    wrong = graph([[90, 90, 99, 99]] * found, [0] * found, [])
    sum(model.loss_by_batch(batch_of(odd_graphs()[-1:], [wrong])).values()).backward()
    assert_trained(model)
    assert all(buffer.isfinite().all() for buffer in model.buffers())


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize(('head', 'task', 'detector'), SETUPS)
@pytest.mark.usefixtures('default_algorithms')
@torch.no_grad()
def test_predictions_do_not_depend_on_the_batch_or_the_run(head, task, detector, device):
    model, graphs = build_model(task, detector, config=HEADS[head]).to(device).eval(), odd_graphs()
    batch = task_batch(task, graphs).to(device)
    for truth, together, again in zip(
        graphs, model.predict_by_batch(batch), model.predict_by_batch(batch), strict=True
    ):
        (alone,) = model.predict_by_batch(task_batch(task, [truth]).to(device))
        assert np.array_equal(alone.boxes[: len(truth.boxes)], truth.boxes)
        assert np.array_equal(alone.labels, together.labels)
        assert (len(alone.relations) > 0) == (len(truth.boxes) > 1)
        np.testing.assert_allclose(alone.relation_scores, together.relation_scores, rtol=1e-4)
        assert np.array_equal(again.relations, together.relations)
        assert np.array_equal(again.relation_scores, together.relation_scores)


@pytest.mark.parametrize('head', HEADS)
@torch.no_grad()
def test_sgcls_does_not_read_labels(head):
    model, truth = build_model('sgcls', config=HEADS[head]).eval(), odd_graphs()[-1]
    (a,), (b,) = (
        model.predict_by_batch(batch_of([g]))
        for g in (truth, replace(truth, labels=0 * truth.labels))
    )
    assert np.array_equal(a.labels, b.labels)
    assert np.array_equal(a.relation_scores, b.relation_scores)
    assert (a.scores < 1).all()


@pytest.mark.parametrize(('task', 'detector'), [('sgcls', 'layout'), ('sgdet', 'resnet50')])
def test_an_unsupported_task_is_refused(task, detector):
    with pytest.raises(InputError, match=f'cannot do the task {task}'):
        build_model(task, detector)


def test_parts_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match='GSL weighs messages, but MotifHead passes none'):
        build_model(options={'model.neck': dict(type='GSL')})
    with pytest.raises(InputError, match='needs a feature pyramid'):
        build_model(options={'model.features': dict(type='FullFeatures')})
    with pytest.raises(InputError, match='needs the outputs objects and map'):
        build_model('sgdet', options={'model.features': dict(type='CompactFeatures', pair_dim=8)})


@torch.no_grad()
def test_unrefined_labels_are_the_detectors_and_pairs_can_be_capped():
    options = {'model.refine_labels': False, 'model.max_test_pairs': 2}
    model = build_model('sgdet', options=options).eval()
    apart = graph([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]], [0, 1, 2], [])
    batch = batch_of([apart], [apart])
    batch.features['logits'] = torch.tensor([[7, 1, 1, 1], [1, 1, 3, 5], [1, 6, 1, 2.0]]).log()
    (found,) = model.predict_by_batch(batch)
    assert found.labels.tolist() == [0, 2, 1]
    assert found.scores.tolist() == pytest.approx([0.7, 0.3, 0.6])
    assert {tuple(row) for row in found.relations[:, :2].tolist()} == {(0, 2), (2, 0)}


@pytest.mark.parametrize('in_training', [False, True])
@torch.no_grad()
def test_the_frequency_bias_joins_training_only_if_asked(in_training):
    model = build_model(options={'model.frequency_bias.in_training': in_training}).eval()
    batch = batch_of(odd_graphs())
    assert (
        torch.equal(model.infer(batch)[2], model.infer(batch, for_training=True)[2]) == in_training
    )


def test_frequency_bias():
    counts = replace(statistics([3, 1], classes=2), overlaps=np.array([[0, 1, 5], [1, 0, 5]]))
    logits, labels = torch.zeros(2, 3), torch.tensor([[0, 1], [1, 0]])
    expected = (torch.tensor([[0.3, 0.1, 0.6], [0, 0, 1]]) + 0.001).log()
    torch.testing.assert_close(FrequencyBias(counts, in_training=True)(logits, labels), expected)
    at_test = FrequencyBias(counts, in_training=False, weight=0.5)
    torch.testing.assert_close(at_test(logits, labels), expected / 2)


def test_pooling_weighs_cells_by_area():
    maps = torch.tensor([[0.0, 0, 0, 0], [1, 2, 3, 4]]).view(2, 2, 2, 1)
    boxes = torch.tensor([[0, 0, 1, 1], [0.25, 0, 1, 0.5], [-1, 0.5, 0.5, 2], [0.6, 0, 0.4, 1]])
    pooled = pool_regions(maps, torch.ones(4, dtype=torch.long), boxes)
    assert pooled[:, 0].tolist() == pytest.approx([2.5, 5 / 3, 3, 0])


# Most processors emulate bfloat16, which takes minutes on a crowded image.
@pytest.mark.parametrize('mixed', [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ('head', 'task', 'detector'),
    [pytest.param(*setup, marks=[] if setup in QUICK else pytest.mark.slow) for setup in SETUPS],
)
def test_images_of_any_size_train_and_predict_alone_and_together(head, task, detector, mixed):
    model = build_model(task, detector, config=HEADS[head])
    unrelated, crowded = (
        random_graph(np.random.default_rng(0), n, r)
        for n, r in ((3, 0), (model.relation_head.max_boxes or 300, 99))
    )
    small = [*odd_graphs()[:-1], unrelated]
    for graphs in (*([one] for one in small), [crowded], [*small, crowded]):
        batch = task_batch(task, graphs)
        with torch.autocast('cpu', torch.bfloat16, enabled=mixed):
            loss = sum(model.train().loss_by_batch(batch).values())
        loss.backward()
        assert_trained(model)
    if mixed:
        model.predict_in_bfloat16()
    for graphs in (*([one] for one in small), [*small, crowded]):
        with torch.no_grad():
            found = model.eval().predict_by_batch(task_batch(task, graphs))
        assert [len(g.relations) > 0 for g in found] == [len(g.boxes) > 1 for g in graphs]
        assert all(((g.relation_scores >= 0) & (g.relation_scores <= 1)).all() for g in found)


def test_a_slight_overshoot_gives_the_clean_result():
    model = build_model(detector='layout').eval()
    clean, past, far = (
        model.infer(batch_of([graph([[-d, 5, 60, 100 + d], [9, 9, 20, 20]], [0, 1], [])])).logits
        for d in (0, 1.5, 30)
    )
    assert torch.equal(clean, past)
    assert not torch.equal(clean, far)


def test_a_mistyped_option_is_named():
    with pytest.raises(
        InputError, match=r"MotifHead has no option 'hiden_dim'. Did you mean hidden_dim"
    ):
        build_model(options={'model.relation_head.hiden_dim': 8})
