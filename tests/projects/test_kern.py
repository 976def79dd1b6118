import pytest
import torch

from mmsgg.utils import InputError
from projects.kern import KERNHead, kern_head

from ..helpers import graph, graph_set
from .published import inputs, plain_update, spec


def counted_head():
    head = KERNHead(spec(labels_given=False), node_dim=4)
    scenes = [[0, 0, 1], [0, 2], [0], [1, 2, 2, 2]]
    head.object_graph.count(graph_set([graph([[0, 0, 9, 9]] * len(c), c, []) for c in scenes]))
    return head


def test_the_tables_of_a_worked_example():
    head = counted_head()
    expected = [[1 / 3, 1 / 3, 1 / 3, 0], [1 / 2, 0, 1 / 2, 0], [1 / 2, 1 / 2, 1 / 2, 0], [0] * 4]
    torch.testing.assert_close(head.object_graph.cooccurrence, torch.tensor(expected))
    # Four relations, three overlapping pairs, and one more for background.
    assert head.prior[0, 1].tolist() == [3 / 8, 1 / 8, 0, 0, 4 / 8]
    assert head.prior[1, 0].tolist() == [0, 0, 0, 0, 1]


def plain_object_logits(network, objects):
    links, first = network.cooccurrence, [network.start(x).expand(4, -1) for x in objects]
    states = first
    for _ in range(3):
        others = [sum(states) - own for own in states]
        states = [
            plain_update(network.update, torch.cat([links.T @ rest, links @ rest], 1), own)
            for rest, own in zip(others, states, strict=True)
        ]
    rows = [torch.cat(both, 1) for both in zip(states, first, strict=True)]
    return torch.stack([network.classify(network.output(own).relu().flatten()) for own in rows])


def plain_pair_logits(head, ends, union, prior):
    states = first = torch.cat([head.object_input(ends), head.pair_input(union).expand(5, -1)])
    for _ in range(3):
        to_ends, to_predicates = prior @ states[2:], prior[:, None] * (states[0] + states[1])
        states = plain_update(
            head.update, torch.cat([to_ends.expand(2, -1), to_predicates]), states
        )
    return head.classify(head.output(torch.cat([states, first], 1)).relu().flatten())


@torch.no_grad()
def test_both_networks_equal_their_plain_forms(monkeypatch):
    monkeypatch.setattr(kern_head, 'CHUNK_VALUES', 200)
    head, (batch, features, pairs) = counted_head().eval(), inputs(labels_given=False)
    by_image = features.objects.split(batch.counts)
    expected = torch.cat([plain_object_logits(head.object_graph, own) for own in by_image])
    output = head(batch, features, pairs)
    torch.testing.assert_close(output.object_logits, expected)
    assert torch.equal(output.object_labels, expected[:, :3].argmax(1))

    batch = inputs()[0]  # in training, the true labels choose the edges
    expected = [
        plain_pair_logits(head, features.objects[pair], union, head.prior[*batch.labels[pair]])
        for pair, union in zip(pairs, features.of_pairs(pairs), strict=True)
    ]
    assert (head.prior[*batch.labels[pairs].T][:, :4] > 0).any()
    torch.testing.assert_close(head(batch, features, pairs).predicate_logits, torch.stack(expected))


def test_training_without_the_counts_is_refused():
    with pytest.raises(InputError, match='CooccurrenceHook'):
        KERNHead(spec(labels_given=False))(*inputs())
