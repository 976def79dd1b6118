import math

import pytest
import torch

from projects.graph_rcnn import BalancedBackground, GraphRCNNHead
from projects.graph_rcnn.graph_rcnn_head import GraphConvolution

from .published import fill, inputs, spec, training_pairs


@torch.no_grad()
def test_a_convolution_of_a_worked_example():
    layer = fill(GraphConvolution(1, 1, steps=1), weight=1)
    layer.to_ends[1][0].weight.fill_(2)
    layer.from_ends[1][0].weight.fill_(3)
    objects, relations = layer(
        inputs((3, 1))[0],
        torch.tensor([[1.0], [2], [-4], [5]]),
        torch.tensor([[2.0], [6]]),
        torch.tensor([[0, 1], [0, 2]]),
    )
    # From the other objects, after the ReLU; from the pairs it heads; from those it ends.
    expected = [1 + (1 + 4 + 0) / 3, 2 + (0.5 + 0 + 4) / 3, -4 + (1.5 + 0 + 12) / 3, 5]
    assert objects[:, 0].tolist() == pytest.approx(expected)
    assert relations[:, 0].tolist() == pytest.approx([2 + (1 + 6) / 2, 6 + (1 + 0) / 2])


@torch.no_grad()
def test_only_the_best_proposals_of_each_image_are_classified():
    head = GraphRCNNHead(spec(), proposals=7, hidden_dim=8)
    batch, features, pairs = inputs((4, 3))
    output = head(batch, features, pairs)
    best = head.propose(batch, features.class_probs, pairs)[:12].topk(7).indices
    kept = output.open_pairs.nonzero()[:, 0]
    assert kept.tolist() == [*sorted(best.tolist()), *range(12, 18)]
    assert output.predicate_logits[~output.open_pairs].softmax(1)[:, -1].min() > 1 - 1e-6
    without_the_rest = head(batch, features, pairs[kept]).predicate_logits
    torch.testing.assert_close(output.predicate_logits[kept], without_the_rest)


def test_the_losses_of_a_worked_example():
    head = GraphRCNNHead(spec(), hidden_dim=8)
    batch, features, pairs = inputs((3,))
    fill(head.propose)
    for ends in head.propose.boxes:
        ends[2].bias.data[0] = math.log(3) ** 0.5  # every pair is related with a chance of 3/4
    labels = [0, 4, 4, 4, 2, 4]
    loss = head(batch, features, pairs).label_losses(torch.tensor(labels))['loss_proposal']
    assert loss.item() == pytest.approx(-(2 * math.log(3 / 4) + 4 * math.log(1 / 4)) / 6)

    kept = torch.tensor([True] * 4 + [False] * 2)
    scored = training_pairs(batch, pairs, torch.zeros(6, 5), labels, open_pairs=kept)
    weights = BalancedBackground('predcls').loss_weights(scored)
    assert weights.tolist() == pytest.approx([3, 1, 1, 1, 0, 0])
