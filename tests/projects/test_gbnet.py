import pytest
import torch

from projects.gbnet import ClassBalancedWeights, GBNetHead
from projects.gbnet.concepts import Bridge, ConceptGraph

from ..helpers import graph, graph_set
from .published import inputs, plain_update, spec, training_pairs


def test_the_concept_graph_of_a_worked_example():
    concepts = ConceptGraph(spec())
    concepts.classes.weight.zero_()[:3, :2] = torch.tensor([[1.0, 0], [3, 4], [-1, 0]])
    (among_classes, to_classes), (to_predicates, _) = concepts.edges()
    # Class 1 is the object of 2/3 of class 0's relations and of all of class 2's.
    assert among_classes[0, 1].tolist() == pytest.approx([2 / 5, 0, 3 / 5, 0])
    assert among_classes[0, 2].tolist() == pytest.approx([1 / 3, 0, 0, 0])
    assert among_classes[2, 0].tolist() == pytest.approx([0, 0.6, 0, 0])
    # Predicate 1 has a sixth of the relations with the object 1, and all of those with 2.
    assert to_predicates[1, 1].tolist() == pytest.approx([0, 1 / 7, 6 / 7, 0])
    assert to_classes[1, 2].tolist() == pytest.approx([0, 2 / 3, 0, 0, 0])


def test_a_bridge_of_a_worked_example():
    probs = torch.tensor([[0.01, 0.02, 0.03, 0.04, 0.1, 0.6, 0.2], [0, 0, 0, 0, 0.1, 0.9, 0]])
    bridge = Bridge(probs, torch.tensor([1, 1]), count=2)
    to_nodes = bridge.to_nodes(torch.tensor([[9.0] * 7, [100, 1, 1, 1, 2, 3, 100]])[..., None])
    assert to_nodes[:, 0].tolist() == pytest.approx([0.09 + 0.2 + 1.8, 0.2 + 2.7])
    to_concepts = bridge.to_concepts(torch.tensor([[1.0], [2]]))[..., 0]
    assert not to_concepts[0].any()
    assert to_concepts[1].tolist() == pytest.approx([0, 0.02, 0.03, 0.04, 0.3, 2.4 / 1.5, 0])


def plain_logits(head, objects, unions, pairs, class_probs):
    """One image, with a dense matrix for each kind of edge. No bridge here has over five links."""
    sets = head.objects, head.pairs, head.classes, head.predicates
    starts = objects, unions, head.concepts.classes.weight, head.concepts.predicates.weight
    states = [kind.start(own) for kind, own in zip(sets, starts, strict=True)]
    heads, ends = torch.eye(len(objects))[pairs].unbind(1)
    probs, edges = torch.zeros(len(pairs), 5), head.concepts.edges()

    def capped(weights):
        return weights / weights.sum(1, keepdim=True).clamp(min=1)

    for _ in range(3):
        o, r, c, p = (kind.send(own) for kind, own in zip(sets, states, strict=True))
        class_probs[:, -1] = probs[:, -1] = 0
        slots = [
            [capped(heads.T) @ r, capped(ends.T) @ r, class_probs @ c],
            [heads @ o, ends @ o, probs @ p],
            [*edges[0][0] @ c, *edges[0][1] @ p, capped(class_probs.T) @ o],
            [*edges[1][0] @ c, *edges[1][1] @ p, capped(probs.T) @ r],
        ]
        states = [
            plain_update(kind.update, kind.join(torch.cat(incoming, 1)), own)
            for kind, incoming, own in zip(sets, slots, states, strict=True)
        ]
        logits = head.pair_query(states[1]) @ head.predicate_key(states[3]).T
        object_logits = head.object_query(states[0]) @ head.class_key(states[2]).T
        probs, class_probs = logits.softmax(1), object_logits.softmax(1)
    return logits, object_logits


@torch.no_grad()
def test_the_head_equals_its_plain_form():
    head = GBNetHead(spec(labels_given=False), node_dim=16)
    batch, features, pairs = inputs((3, 4), labels_given=False)
    pairs = torch.cat([pairs[:-1], pairs[-3:-2]])  # one is missing, and one comes twice
    output, own = head(batch, features, pairs), pairs[6:]
    expected = plain_logits(
        head,
        features.objects[3:],
        features.of_pairs(own),
        own - 3,
        features.class_probs[3:].clone(),
    )
    torch.testing.assert_close((output.predicate_logits[6:], output.object_logits[3:]), expected)


def test_the_class_weights_of_a_worked_example():
    debiaser = ClassBalancedWeights('predcls', beta=0.5)
    scene = graph([[0, 0, 9, 9]] * 2, [0, 1], [[0, 1, 0], [0, 1, 1], [1, 0, 1]])
    debiaser.fit(graph_set([scene]), seed=0)
    batch, _, pairs = inputs((3,))
    scored = training_pairs(batch, pairs[:4], torch.zeros(4, 5), [0, 1, 4, 0], pseudo=[3])
    # 2, 4/3 and 1, over their mean of 13/9.
    assert debiaser.loss_weights(scored).tolist() == pytest.approx(
        [18 / 13, 12 / 13, *[9 / 13] * 2]
    )
