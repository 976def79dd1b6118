"""What the heads for published weights do otherwise than those they derive from."""

from dataclasses import replace

import pytest
import torch

from mmsgg.models.features import Features
from mmsgg.models.relation_heads import (
    BGNNHead,
    HeadSpec,
    ImportedBGNNHead,
    ImportedCausalHead,
    ImportedVCTreeHead,
    MotifHead,
    context,
)
from mmsgg.models.relation_heads.imported import NO_LINK, reference_pair_code

from ..helpers import batch_of, graph, statistics, vocabulary

PAIRS = torch.tensor([[0, 1], [0, 2], [2, 1]])


def spec(labels_given=True, boxes_given=True):
    return HeadSpec(
        3, 4, 5, 6, 7, labels_given, boxes_given, vocabulary(), statistics([9, 5, 2, 1])
    )


@pytest.fixture
def scene():
    """Three boxes in an image of 100 x 100 pixels, which the detector saw as 200 x 100."""
    torch.manual_seed(0)
    batch = batch_of([graph([[0, 0, 40, 40], [5, 0, 40, 50], [50, 60, 70, 80]], [0, 1, 2], [])])
    batch = replace(batch, features={'input_size': torch.tensor([[200.0, 100]])}, relations=None)
    probs = torch.tensor([[0.7, 0.1, 0.1, 0.1], [0.1, 0.3, 0, 0.6], [0, 0, 1, 0]])
    unions = torch.randn(3, 3, 6)
    return batch, Features(torch.randn(3, 5), probs, lambda pairs: unions[*pairs.T])


def test_the_pair_code(scene):
    meeting, apart, _ = reference_pair_code(scene[0], PAIRS).view(3, 4, 8)
    expected = [
        [0, 0, 0.4, 0.2, 0.2025, 0.1025, 0.405, 0.205],
        [0.05, 0, 0.4, 0.25, 0.2275, 0.1275, 0.355, 0.255],
        [0, 0, 0.4, 0.25, 0.7, 0.625, 1.4, 1.25],
        [0.05, 0, 0.4, 0.2, 0.725, 0.6, 1.35, 1.2],
    ]
    torch.testing.assert_close(meeting, torch.tensor(expected))
    assert not apart[3].any()


def test_the_causal_head_is_causal_motif_on_another_pair_code(scene, monkeypatch):
    head = ImportedCausalHead(spec(), hidden_dim=8).eval()
    plain = MotifHead(spec(), hidden_dim=8, causal=True).eval()
    plain.load_state_dict(head.state_dict(), strict=False)
    plain.classify, plain.causal.objects = head.classify[1], head.edge_context.cause
    plain.causal.geometry, plain.causal.visual = head.geometry, head.visual
    monkeypatch.setattr(context, 'pair_code', lambda *_: reference_pair_code(scene[0], PAIRS))
    logits = []
    for removed in (False, True):
        head.edge_context.cause.removed = head.geometry[0].removed = removed
        logits.append(head(*scene, PAIRS).predicate_logits)
        torch.testing.assert_close(logits[-1], plain(*scene, PAIRS).predicate_logits)
    assert not torch.allclose(*logits)


def test_vctree_measures_in_pixels_and_ties_its_weakest_links(scene):
    scorer = ImportedVCTreeHead(spec(), hidden_dim=8).links.eval()
    boxes, overlaps = scorer.geometry(scene[0])
    assert boxes[2, :8].tolist() == pytest.approx([0.205, 0.21, 0.6025, 0.705, 0.5, 0.6, 0.7, 0.8])
    shared = 81 * 41 + 71 * 41
    assert (overlaps[0, 1::2] * 1024**2).tolist() == pytest.approx([shared, shared / 2, 80 * 40])
    scorer.gate.weight.data.zero_()
    scorer.gate.bias.data.zero_()
    scorer.prior.data.fill_(-2)[2, 2] = -400
    links = scorer(*scene, torch.zeros(3, 7))[0]
    assert links[2].tolist() == pytest.approx([-20.9, -1, NO_LINK])


@pytest.mark.parametrize(
    ('task', 'of_bias', 'reported'),
    [
        ('predcls', [0, 1, 2], [0, 1, 2]),
        # The first two boxes overlap, so label NMS gives one of them its second class.
        ('sgcls', [2, 0, 2], [2, 2, 2]),
        ('sgdet', [0, 3, 2], [0, 1, 2]),
    ],
)
def test_bgnn_looks_its_bias_up_by_the_references_labels(scene, task, of_bias, reported):
    head = ImportedBGNNHead(spec(task == 'predcls', task != 'sgdet'), hidden_dim=8).eval()
    head.frequencies.data.normal_()
    if task == 'sgcls':
        head.classify_objects.weight.data.zero_()
        head.classify_objects.bias.data = torch.tensor([1.0, 0, 2, 0])
    output, plain = head(*scene, PAIRS), BGNNHead.forward(head, *scene, PAIRS)
    bias = head.frequencies[*torch.tensor(of_bias)[PAIRS].T]
    torch.testing.assert_close(output.predicate_logits, plain.predicate_logits + bias)
    assert output.object_labels.tolist() == reported
