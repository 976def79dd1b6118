import pytest
import torch
from torch.nn import functional as F

from mmsgg.models.relation_heads.penet import prototype_losses, squared_distances
from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import HEADS, batch_of, build_model
from .test_model import odd_graphs


@torch.no_grad()
def test_the_logits_are_those_of_one_pair_at_a_time():
    model, batch = build_model(config=HEADS['penet']).eval(), batch_of(odd_graphs()[-2:])
    head, features, pairs = model.relation_head, model.features(batch), all_pairs(batch)[::37]

    def mix(role, meaning, looks, sign):
        layers = head.mixers[role]
        mixed = meaning + sign * looks * layers.gate(torch.cat([meaning, looks])).sigmoid()
        return layers.norm(mixed + layers.refine(mixed))

    def entity(role, index):
        looks = head.looks(head.roles(features.objects[index]).chunk(2)[role])
        return mix(role, head.meanings[role](head.words(batch.labels[index])), looks, 1)

    prototypes = head.project(head.meanings[2](head.predicate_words.weight))
    for pair, logits in zip(pairs, head(batch, features, pairs).predicate_logits, strict=True):
        s, o = entity(0, pair[0]), entity(1, pair[1])
        looks = head.looks(head.reduce(features.of_pairs(pair[None])[0]))
        relation = head.project(mix(2, (s + o).relu() - (s - o) ** 2, looks, -1))
        torch.testing.assert_close(logits, F.cosine_similarity(relation, prototypes) / 0.07)


def test_the_three_losses():
    prototypes, relations = torch.tensor([[1.0, 0], [0, 2], [-3, 0]]), torch.tensor([[1.0, 0]] * 2)
    distances = squared_distances(relations, prototypes)
    assert distances[0].tolist() == [0, 5, 16]
    losses = prototype_losses(prototypes, distances, torch.tensor([0, 2]))
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            'loss_similarity': (2 * 2**0.5 + 1) / 9,
            'loss_spread': (2 + 2 + 0) / 3,
            'loss_margin': (0 + (1 + 16 - 2.5)) / 2,
        }
    )
