from dataclasses import replace

import numpy as np
import pytest
import torch

from mmsgg.models.features.geometry import box_code
from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import batch_of, build_model, random_graph


def plain_decoder(decoder, inputs, truth):
    state = memory = torch.zeros(decoder.cell.hidden_dim)
    word, logits, labels = decoder.start[0], [], []
    for step, z in enumerate(inputs):
        *gates, carried = (decoder.project(z) + decoder.project_word(word)).chunk(6)
        i, f, g, o, r = (torch.cat(gates) + decoder.cell.recurrent(state)).chunk(5)
        memory = i.sigmoid() * g.tanh() + f.sigmoid() * memory
        state = r.sigmoid() * o.sigmoid() * memory.tanh() + (1 - r.sigmoid()) * carried
        logits.append(decoder.classify(state))
        labels.append(logits[-1][:-1].argmax() if truth is None else truth[step])
        word = decoder.words(labels[-1])
    return torch.stack(logits), torch.stack(labels)


def plain_motif(head, batch, features):
    """One image, one object and one pair at a time. Returns predicate and object logits."""
    centres = (batch.boxes[:, 0] + batch.boxes[:, 2]).tolist()
    order = sorted(range(len(centres)), key=lambda i: -centres[i])
    back = np.argsort(order).tolist()
    words = features.class_probs @ head.object_input.words.weight
    position = head.object_input.position(box_code(batch.boxes / 100))
    inputs = torch.cat([features.objects, words, position], 1)[order]
    context = head.object_context.output(head.object_context.lstm(inputs)[0])
    labels, object_logits = None if batch.labels is None else batch.labels[order], None
    if head.decoder is not None:
        logits, labels = plain_decoder(head.decoder, torch.cat([inputs, context], 1), labels)
        object_logits = logits[back]
    inputs = torch.cat([head.words(labels), features.objects[order], context], 1)
    edges = head.edge_context.output(head.edge_context.lstm(inputs)[0])[back]
    subjects, objects = head.roles(edges).chunk(2, 1)
    pairs = all_pairs(batch)
    joined = head.join(torch.cat([subjects[pairs[:, 0]], objects[pairs[:, 1]]], 1))
    return head.classify(joined * features.of_pairs(pairs)), object_logits


@pytest.mark.parametrize(
    ('task', 'labelled'), [('predcls', True), ('sgcls', True), ('sgcls', False)]
)
@torch.no_grad()
def test_the_batched_head_equals_the_plain_one(task, labelled, monkeypatch):
    monkeypatch.setattr('mmsgg.models.task_modules.pairs.PAIR_CHUNK', 25)
    model, rng = build_model(task).eval(), np.random.default_rng(0)
    graphs = [random_graph(rng, n, 0) for n in (3, 7, 0, 1, 7, 2)]

    def inputs(graphs):
        batch = batch_of(graphs)
        batch = batch if labelled else replace(batch, labels=None)
        return batch, model.features(batch)

    batch, features = inputs(graphs)
    output = model.relation_head(batch, features, all_pairs(batch))
    plain = [plain_motif(model.relation_head, *inputs([g])) for g in graphs if len(g.boxes)]
    torch.testing.assert_close(output.predicate_logits, torch.cat([p[0] for p in plain]))
    if task == 'sgcls':
        torch.testing.assert_close(output.object_logits, torch.cat([p[1] for p in plain]))
