from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from mmsgg.models.features.geometry import box_code
from mmsgg.models.layers import Trees
from mmsgg.models.relation_heads.vctree import link_loss, overlap_statistics
from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import HEADS, batch_of, build_model, graph, random_graph


def plain_links(scorer, batch, features, words):
    codes = [
        scorer.appearance(torch.cat([features.objects, words], 1)),
        scorer.position(box_code(batch.boxes / 100)),
        scorer.overlap(overlap_statistics(batch)),
    ]
    f, g = scorer.roles(torch.cat(codes, 1)).chunk(2, 1)
    probs, links = features.class_probs, torch.zeros(len(f), len(f))
    for i, j in np.ndindex(*links.shape):
        prior = (torch.outer(probs[i], probs[j]) * scorer.prior).sum()[None]
        links[i, j] = scorer.gate(torch.cat([f[j] * g[i], f[j], g[i], prior])).sigmoid() * prior
    return links


def plain_tree(links):
    """Return the root, and each node's left and right child or None."""
    inside = [links.double().sigmoid().mean(1).argmax().item()]
    children = {node: [] for node in range(len(links))}
    while outside := [node for node in children if node not in inside]:
        parent, child = max(((i, j) for j in outside for i in inside), key=lambda ij: links[ij])
        children[parent].append(child)
        inside.append(child)
    left = {node: own[0] if own else None for node, own in children.items()}
    right = {a: b for own in children.values() for a, b in zip(own, own[1:], strict=False)}  # noqa: RUF007
    return inside[0], {node: (left[node], right.get(node)) for node in children}


def plain_cell(cell, projected, sources):
    zeros = torch.zeros(2, cell.hidden_dim)
    states, memories = zip(*(zeros if one is None else one for one in sources), strict=True)
    *gates, carried = projected.split(cell.hidden_dim)
    i, *f, g, o, r = (torch.cat(gates) + cell.recurrent(torch.cat(states))).split(cell.hidden_dim)
    memory = i.sigmoid() * g.tanh() + sum(a.sigmoid() * b for a, b in zip(f, memories, strict=True))
    return r.sigmoid() * o.sigmoid() * memory.tanh() + (1 - r.sigmoid()) * carried, memory


def plain_encoder(encoder, root, children, inputs):
    result = [None] * len(inputs)

    def visit(node, above):
        if node is None:
            return None
        rising, falling = encoder.project(inputs[node]).split(encoder.up.input_width)
        down = plain_cell(encoder.down, falling, [above])
        up = plain_cell(encoder.up, rising, [visit(child, down) for child in children[node]])
        result[node] = torch.cat([up[0], down[0]])
        return up

    visit(root, None)
    return torch.stack(result)


def plain_decoder(decoder, root, children, inputs):
    logits, todo = [None] * len(inputs), [(root, None, decoder.start[0])]
    for node, above, word in todo:
        own = plain_cell(
            decoder.cell, decoder.project(inputs[node]) + decoder.project_word(word), [above]
        )
        logits[node] = decoder.classify(own[0])
        word = decoder.words(logits[node][:-1].argmax())
        todo += [(child, own, word) for child in children[node] if child is not None]
    return torch.stack(logits)


def plain_vctree(head, batch, features):
    """One image, node by node."""
    words = features.class_probs @ head.object_input.words.weight
    tree = plain_tree(plain_links(head.links, batch, features, words))
    inputs, labels = head.object_input(batch, features), batch.labels
    context = plain_encoder(head.object_context, *tree, inputs)
    if head.decoder is not None:
        labels = plain_decoder(head.decoder, *tree, torch.cat([inputs, context], 1))[:, :-1].argmax(
            1
        )
    inputs = torch.cat([head.words(labels), features.objects, context], 1)
    subjects, objects = (
        head.roles(plain_encoder(head.edge_context, *tree, inputs)).relu().chunk(2, 1)
    )
    pairs = all_pairs(batch)
    joined = head.join(torch.cat([subjects[pairs[:, 0]], objects[pairs[:, 1]]], 1))
    return head.classify(joined * features.of_pairs(pairs)), labels


@pytest.mark.parametrize('task', ['predcls', 'sgcls'])
@torch.no_grad()
def test_the_batched_head_equals_the_plain_one(task):
    model, rng = build_model(task, config=HEADS['vctree']).eval(), np.random.default_rng(0)
    head, graphs = model.relation_head, [random_graph(rng, n, 0) for n in (3, 9, 0, 1, 7, 2)]
    head.links.gate.weight[0, -1] = 0.01  # keeps the gate from saturating into ties

    def inputs(graphs):
        batch = replace(batch_of(graphs), relations=None)
        return batch, model.features(batch)

    batch, features = inputs(graphs)
    output = head(batch, features, all_pairs(batch))
    plain = [plain_vctree(head, *inputs([g])) for g in graphs if len(g.boxes)]
    torch.testing.assert_close(output.predicate_logits, torch.cat([p[0] for p in plain]))
    assert torch.equal(output.object_labels, torch.cat([p[1] for p in plain]))


def test_links_too_weak_for_a_probability_still_shape_the_tree():
    links = -200 - torch.tensor([[9.0, 9, 9, 9], [9, 9, 9, 9], [2, 1, 9, 3], [9, 9, 9, 9]])
    trees = Trees(batch_of([graph([[0, 0, 1, 1]] * 4, [0] * 4, [])]), links[None])
    # All hang on object 2, so in the binary tree they are a chain of siblings.
    assert (trees.pack(torch.arange(4)).tolist(), trees.steps) == ([2, 1, 0, 3], [1, 1, 1, 1])


def test_overlap_statistics():
    scene = graph([[0, 0, 20, 10], [10, 0, 30, 10], [50, 50, 60, 60]], [0] * 3, [])
    rows = overlap_statistics(batch_of([scene, random_graph(np.random.default_rng(0), 5, 0)]))
    assert rows[0].tolist() == pytest.approx([2, 0.03, 4 / 3, 0.015, 2 / 3, 0.02])
    assert rows[2].tolist() == pytest.approx([1, 0.01, 1, 0.01, 1, 0.01])


def test_the_link_loss_is_a_mean_of_image_means():
    boxes, links = [[0, 0, 1, 1]] * 3, torch.randn(2, 3, 3)
    batch = batch_of([graph(boxes[:2], [0] * 2, [[0, 1, 0]]), graph(boxes, [0] * 3, [[2, 0, 1]])])
    targets = torch.tensor([[0.0, 1], [1, 0]]), torch.tensor([[0.0, 0, 1], [0, 0, 0], [1, 0, 0]])
    means = map(
        F.binary_cross_entropy_with_logits, (links[0, :2, :2], links[1]), targets, strict=False
    )
    torch.testing.assert_close(link_loss(batch, links), sum(means) / 2)
