"""BGNN, HetSGG and their necks."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from mmsgg.models.necks.base import Graph, focal_loss
from mmsgg.models.relation_heads.hetsgg import class_types
from mmsgg.models.task_modules.pairs import all_pairs, annotated_predicates
from mmsgg.utils import InputError

from ..helpers import HEADS, batch_of, build_model, random_graph

TYPES = {'model.relation_head.entity_types': {'human': ['c0'], 'animal': ['C2']}}


def plain_message(step, route, target, source, types):
    joined = torch.cat([target, source])
    z = F.layer_norm(
        joined, joined.shape, step.norm_weight[route, 0], step.norm_bias[route, 0]
    ).relu()
    gate = (z @ step.gate_weight[route] + step.gate_bias[route, 0]).sigmoid().mean()
    if types is None:
        return gate * source
    first, second = types[::-1] if route % 2 else types
    matrix = (step.mixtures[route, 3 * first + second, :, None, None] * step.bases[route]).sum(0)
    return gate * (z @ matrix + step.bias[route, 0])


def plain_step(step, objects, relations, pairs, edges, types):
    """One object and one pair at a time."""
    received, new_relations = torch.zeros(2, *objects.shape), []
    for k, ends in enumerate(pairs.tolist()):
        own, heard = None if types is None else [types[end] for end in ends], 0
        for role, end in enumerate(ends):
            message = plain_message(step, role, objects[end], relations[k], own)
            count = edges.counts[pairs[:, role] == end].sum().clamp(min=1)
            received[role, end] += edges.weights[k] * message / count
            heard += plain_message(step, 2 + role, relations[k], objects[end], own) / 2
        new_relations.append(
            relations[k] + step.update_pairs(torch.cat([heard, relations[k]]).relu())
        )
    update = step.update_objects(torch.cat([received.mean(0), objects], 1).relu())
    return objects + update, torch.stack(new_relations)


def plain_head(head, batch, features, pairs):
    scores, labels = features.class_probs[:, :-1].max(1)
    # Each type has one class here: c0, c2, and the rest.
    types = [[0, 2, 1][label] for label in labels] if hasattr(head, 'membership') else None
    objects, relations = inputs = head.inputs(batch, features, pairs, labels)
    for neck in head.necks:
        edges = neck(Graph(batch, features, pairs, objects, relations, None))
        objects, relations = head.reduce_objects(inputs[0]), head.reduce_pairs(inputs[1])
        for step in head.steps:
            objects, new = plain_step(step, objects, relations, pairs, edges, types)
            relations = torch.where(scores[pairs].amin(1, True) > 0.03, new, relations)
    return head.classify(relations), objects


@pytest.mark.parametrize('task', ['predcls', 'sgcls'])
@pytest.mark.parametrize('name', ['bgnn', 'bgnn_gsl', 'hetsgg', 'hetsgg_gsl'])
@torch.no_grad()
def test_the_batched_head_equals_the_plain_one(name, task):
    model = build_model(
        task, options=TYPES if 'hetsgg' in name else None, config=HEADS[name]
    ).eval()
    head, rng = model.relation_head, np.random.default_rng(0)
    for weight in head.steps.parameters():
        weight += 0.05 * torch.randn_like(weight)
    batch = replace(batch_of([random_graph(rng, n, 0) for n in (3, 1, 0, 4)]), relations=None)
    features, pairs = model.features(batch), all_pairs(batch)[torch.randperm(18)[:15]]
    if task == 'sgcls':
        features.class_probs[0] = torch.tensor([0.02, 0.01, 0.01, 0.96])
    output, (logits, objects) = (
        head(batch, features, pairs),
        plain_head(head, batch, features, pairs),
    )
    torch.testing.assert_close(output.predicate_logits, logits, atol=1e-4, rtol=1e-4)
    if task == 'sgcls':
        expected = head.classify_objects(objects)
        torch.testing.assert_close(output.object_logits, expected, atol=1e-4, rtol=1e-4)


def constant_neck(name, probability):
    """Return a function that runs a neck whose every confidence is ``probability``."""
    model = build_model(config=HEADS[name])
    neck, batch = (
        model.relation_head.necks[1],
        batch_of([random_graph(np.random.default_rng(0), 60, 9)]),
    )
    last = neck.link[-1] if 'gsl' in name else neck.related
    last.weight.data.zero_()
    last.bias.data.fill_(math.log(probability / (1 - probability)))
    pairs = all_pairs(batch)
    inputs = batch, model.features(batch), pairs, torch.randn(60, 48), torch.randn(len(pairs), 48)
    annotated = annotated_predicates(batch, pairs, 4)
    return lambda training: neck(Graph(*inputs, annotated if training else None)), last


def test_gsl_draws_edges_in_training_and_expects_them_at_prediction():
    run, last = constant_neck('bgnn_gsl', 0.3)
    drawn = run(training=True)
    assert drawn.counts.mean().item() == pytest.approx(0.3, abs=0.03)
    torch.testing.assert_close(drawn.weights, drawn.counts)
    assert torch.equal(drawn.open_pairs, drawn.counts > 0)
    drawn.weights.sum().backward()
    assert last.bias.grad > 0
    assert run(training=False).weights.tolist() == pytest.approx([0.3] * 3540)


@pytest.mark.parametrize(('probability', 'weight'), [(0.05, 0), (0.16, 0.312), (0.5, 1)])
def test_the_confidence_estimators_weights(probability, weight):
    edges = constant_neck('bgnn', probability)[0](training=False)
    assert (edges.weights[0].item(), edges.counts[0]) == (
        pytest.approx(weight, abs=1e-5),
        weight > 0,
    )


def test_the_focal_loss():
    loss = focal_loss(torch.tensor([0.8, 0.4]).logit(), torch.tensor([True, False]))
    assert loss.item() == pytest.approx(-0.2 * (0.04 * math.log(0.8) + 0.16 * math.log(0.6)) / 2)


@pytest.mark.parametrize(('gates', 'expected'), [(True, False), (False, True)])
def test_closed_edges_get_no_pseudo_labels(gates, expected):
    model = build_model(options={'model.neck.gates_candidates': gates}, config=HEADS['hetsgg_gsl'])
    model.relation_head.necks[-1].link[-1].bias.data.fill_(-50)
    model.loss_by_batch(batch_of([random_graph(np.random.default_rng(0), 12, 3)]))
    assert model.pseudo_labeller.pending.any() == expected


def test_entity_types():
    names = ['Man', 'dog', 'hot dog', 'hand', '猫']
    assert class_types(names, None).tolist() == [0, 1, 2, 2, 2]
    assert class_types(names, {'pet': ['猫', 'dog']}).tolist() == [1, 0, 1, 1, 0]
    with pytest.raises(InputError, match="pet lists 'cat', which is no class"):
        class_types(names, {'pet': ['cat']})
    with pytest.raises(InputError, match='has another type too'):
        class_types(names, {'pet': ['dog'], 'animal': ['dog']})
