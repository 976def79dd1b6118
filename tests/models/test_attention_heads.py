"""The Transformer and DTrans heads."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import HEADS, batch_of, build_model, random_graph


def plain_attention(attention, tokens, bias=0):
    for layer in attention.layers:
        q, k, v = (
            x.unflatten(1, (8, -1)).transpose(0, 1) for x in layer.project(tokens).chunk(3, 1)
        )
        heard = (q @ k.mT / q.size(2) ** 0.5 + bias).softmax(2) @ v
        tokens = layer.first_norm(tokens + layer.output(heard.transpose(0, 1).flatten(1)))
        tokens = layer.second_norm(tokens + layer.feedforward(tokens))
    return tokens


def plain_head(head, batch, features):
    """One image, with the whole attention matrices."""
    context = plain_attention(
        head.object_context, head.embed_objects(head.object_input(batch, features))
    )
    labels, pairs = head.classify_objects(context)[:, :-1].argmax(1), all_pairs(batch)
    if hasattr(head, 'edge_context'):
        inputs = torch.cat([features.objects, context, head.words(labels)], 1)
        context = plain_attention(head.edge_context, head.embed_edges(inputs))
    subjects, objects = head.roles(context).chunk(2, 1)
    k, unions = (
        torch.cat([subjects[pairs[:, 0]], objects[pairs[:, 1]]], 1),
        features.of_pairs(pairs),
    )
    if hasattr(head, 'pair_context'):
        rows = pairs.tolist()
        shared = torch.tensor([[1 if a == b else len({*a} & {*b}) for b in rows] for a in rows])
        tokens = head.embed_pairs(torch.cat([head.widen(k), unions], 1))
        k = plain_attention(head.pair_context, tokens, shared + 0.001)
    return head.classify(head.join(k) * unions) + head.classify_context(k)


@pytest.mark.parametrize('name', ['transformer', 'dtrans'])
@torch.no_grad()
def test_the_batched_head_equals_the_plain_one(name, monkeypatch):
    monkeypatch.setattr('mmsgg.models.layers.attention.BIAS_ENTRIES', 700)
    model, rng = build_model('sgcls', config=HEADS[name]).eval(), np.random.default_rng(0)
    graphs = [random_graph(rng, n, 0) for n in (3, 6, 0, 1, 2)]

    def inputs(graphs):
        batch = replace(batch_of(graphs), labels=None)
        return batch, model.features(batch)

    batch, features = inputs(graphs)
    ours = model.relation_head(batch, features, all_pairs(batch)).predicate_logits
    plain = [plain_head(model.relation_head, *inputs([g])) for g in graphs if len(g.boxes) > 1]
    torch.testing.assert_close(ours, torch.cat(plain))
