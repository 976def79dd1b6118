import math

import torch

from projects.imp import IMPHead

from .published import fill, inputs, spec


@torch.no_grad()
def test_a_step_of_a_worked_example():
    head = fill(IMPHead(spec(), hidden_dim=1))
    for gru in (head.object_gru, head.pair_gru):
        gru.weight_ih[2] = 1  # every gate is 1/2, so a state becomes (state + tanh(message)) / 2
    head.gates[1].bias[:] = torch.tensor([math.log(3), -math.log(3)])  # the object's: 3/4 and 1/4
    objects, relations = torch.tensor([[0.2], [0.4], [0.8]]), torch.tensor([[0.4], [-1.2]])
    new = head.step(objects, relations, torch.tensor([[0, 1], [0, 2]]))
    to_objects = torch.tensor([[0.2 - 0.6], [0.1], [-0.3]])
    to_pairs = torch.tensor([[0.1 + 0.3], [0.1 + 0.6]])
    torch.testing.assert_close(new[0], (objects + to_objects.tanh()) / 2)
    torch.testing.assert_close(new[1], (relations + to_pairs.tanh()) / 2)


@torch.no_grad()
def test_only_a_head_without_pixels_reads_labels():
    batch, features, pairs = inputs()
    for object_dim in (6, 0):
        head = IMPHead(spec(object_dim=object_dim), hidden_dim=8).eval()
        first, second = (
            head(
                batch,
                type(features)(features.objects[:, :object_dim], probs, features.of_pairs),
                pairs,
            )
            for probs in (features.class_probs, features.class_probs.roll(1, 1))
        )
        assert torch.equal(first.predicate_logits, second.predicate_logits) == bool(object_dim)
