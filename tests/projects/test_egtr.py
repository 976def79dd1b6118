"""EGTR on a narrow DETR, against plain forms that take one image, pair and cell at a time."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou

from mmsgg.apis import run_training
from mmsgg.config import build_dataset, load_config, model_config, stage_config
from mmsgg.inference import SceneGraphInferencer
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.background import IGNORED
from mmsgg.models.detectors import AdaptedDetr
from mmsgg.models.task_modules.pairs import all_pairs
from mmsgg.registry import MODELS
from mmsgg.structures import Sample
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from projects.egtr import GatedFeatures, HardTripletLoss
from projects.egtr.head import softmax_logits
from projects.egtr.loss import match_quality

from ..helpers import ROOT, graph, graph_set, random_graph, statistics, tiny_config, vocabulary
from ..models.test_query_detectors import DETR, IMAGE, NO_BOXES, source  # noqa: F401

CONFIG = ROOT / 'projects/egtr/configs/stsgg_egtr_vg.py'
DETECTOR = dict(net=DETR, image_size=[64, 128], max_detections=5)
QUERIES, CLASSES, PREDICATES = 5, 3, 4


def build(stage='pretrain', options=None, **flags):
    torch.manual_seed(0)
    options = {'detector': DETECTOR} | (options or {})
    cfg = stage_config(load_config(CONFIG, dataset='sample', options=options, **flags), stage)
    supplied = dict(vocabulary=vocabulary(), statistics=statistics([9, 5, 2, 0]))
    return MODELS.build(model_config(cfg), default_args=supplied)


@pytest.fixture(scope='module')
def model():
    return build(options={'model.relation_loss': dict(negatives=3, non_matching=2)})


def detected(model, graphs, seed=0):
    """A batch whose first queries lie near the annotated boxes, and often have their classes."""
    rng, outputs = np.random.default_rng(seed), []
    torch.manual_seed(seed)
    for truth in graphs:
        found = random_graph(rng, QUERIES, 0)
        found.boxes[: len(truth.boxes)] = truth.boxes[:QUERIES]
        found.labels[: len(truth.boxes)] = truth.labels[:QUERIES]
        own = {name: torch.randn(QUERIES, n) for name, n in model.detector.channels.items()}
        own['logits'] += 2 * torch.eye(CLASSES + 1)[found.labels]
        margins = torch.rand(QUERIES, 4) * torch.tensor([0, 0, 9, 9])
        outputs.append(own | {'detections': torch.tensor(found.boxes) + margins})
    return Batch.of([Sample(i, '', (100, 100), g) for i, g in enumerate(graphs)], outputs)


def sigmoid_logits(model, batch):
    """Each pair's predicate logits and connectivity logit, as training sees them."""
    pairs = all_pairs(batch)
    output = model.relation_head(batch, model.features(batch), pairs)
    logits = output.predicate_logits
    if model.frequency_bias is not None and model.frequency_bias.in_training:
        logits = model.frequency_bias(logits, output.object_labels[pairs])
    return {
        (i, j): (row[:-1], -row[-1]) for (i, j), row in zip(pairs.tolist(), logits, strict=True)
    }


def plain_losses(model, batch, pseudo=()):
    """``pseudo`` holds further triplets, by query."""
    truth, logits, loss = batch.truth, sigmoid_logits(model, batch), model.relation_loss
    owner, quality = dict(zip(*(one.tolist() for one in model.match(batch)), strict=True)), {}
    for box, query in owner.items():
        a, b = truth.unit_boxes[box, None], batch.unit_boxes[query, None]
        distance = (box_convert(a, 'xyxy', 'cxcywh') - box_convert(b, 'xyxy', 'cxcywh')).abs().sum()
        prob = batch.features['logits'][query].softmax(0)[truth.labels[box]]
        cost = 5 * distance - 2 * generalized_box_iou(a, b)[0, 0]
        quality[query] = match_quality(prob, cost, 1e-14)
    true = {(owner.get(s), owner.get(o), p) for s, o, p in truth.relations.tolist()} | set(pseudo)

    terms = []
    for image in range(len(batch.counts)):
        kinds = {'true': [], 'negative': [], 'non-matching': []}
        for (i, j), p in itertools.product(logits, range(PREDICATES)):
            if batch.images[i] == image:
                kind = 'negative' if i in quality and j in quality else 'non-matching'
                target = quality[i] * quality[j] if (i, j, p) in true else torch.tensor(0.0)
                weight = loss.beta if (i, j, p) in pseudo else 1
                kinds['true' if (i, j, p) in true else kind].append(
                    (logits[i, j][0][p], target, weight)
                )
        for kind, ratio in zip(kinds, (1, loss.negatives, loss.non_matching), strict=True):
            hard = sorted(kinds[kind], key=lambda cell: -cell[0].item())[
                : ratio * len(kinds['true'])
            ]
            terms += [w * F.binary_cross_entropy_with_logits(r, y) for r, y, w in hard]
    related, guessed = ({triplet[:2] for triplet in one} for one in (true, pseudo))
    connectivity = [
        (loss.beta if pair in guessed else 1) * F.softplus(-k if pair in related else k)
        for pair, (_, k) in logits.items()
    ]
    return {
        'loss_relation': 15 * torch.stack(terms).mean(),
        'loss_connectivity': 30 * torch.stack(connectivity).mean(),
    }


@torch.no_grad()
def test_the_sources_give_each_layers_attention_weights(model):
    detector, weights = model.detector, []
    memories = [torch.randn(2, 3, 256), torch.randn(4, 2, 256)]
    inputs = [
        dict(memory=m, size=torch.tensor([70, 50]), boxes=torch.zeros(0, 4)) for m in memories
    ]
    whole = copy.deepcopy(detector)
    whole.max_detections = 6
    for layer in whole.net.decoder.layers:
        layer.self_attn.attn.register_forward_hook(lambda _, __, out: weights.append(out[1][0]))
    outputs = whole(**inputs[0])
    final = whole._decode(memories[:1])['hidden_states'][-1, 0]
    order = torch.cdist(outputs['objects'], final).argmin(1)
    *layers, last = outputs['sources'].view(6, 3, 2, 8, 32).permute(1, 2, 3, 0, 4)
    for (queries, keys), expected in zip(layers, weights[:2], strict=True):
        ours = (queries @ keys.mT / 32**0.5).softmax(2).mean(0)
        torch.testing.assert_close(ours, expected[order][:, order])
    assert all(torch.equal(role.transpose(0, 1).flatten(1), outputs['objects']) for role in last)

    plain = AdaptedDetr.extract_feat(detector, inputs)
    for ours, expected in zip(detector.extract_feat(inputs), plain, strict=True):
        for key in ('detections', 'logits', 'objects'):
            torch.testing.assert_close(ours[key], expected[key], atol=1e-3, rtol=1e-4)


def test_the_gated_sum_equals_its_plain_form():
    torch.manual_seed(0)
    counts, rng = (3, 1, 4), np.random.default_rng(0)
    batch = Batch.of(
        [Sample(n, '', (100, 100), random_graph(rng, n, 0)) for n in counts],
        [dict(objects=torch.randn(n, 6), sources=torch.randn(n, 3 * 2 * 6)) for n in counts],
    )
    features = GatedFeatures(dict(objects=6, sources=36), CLASSES, True, role_dim=5)
    pairs, sources = all_pairs(batch).flip(0), batch.features['sources'].view(-1, 3, 2, 6)
    expected = torch.zeros(len(pairs), 10)
    for (row, (i, j)), k in itertools.product(enumerate(pairs), range(3)):
        of_query, of_key = features.project[2 * k : 2 * k + 2]
        joint = torch.cat([of_query(sources[i, k, 0]), of_key(sources[j, k, 1])])
        expected[row] += features.gate(joint).sigmoid() * joint
    torch.testing.assert_close(features(batch).of_pairs(pairs), expected)


def test_adaptive_smoothing_gives_the_worked_qualities():
    probs, distances, overlaps, expected = torch.tensor(
        [
            [0.9, 0.05, 0.9, 0.9990],
            [0.5, 0.1, 0.8, 0.9797],
            [0.3, 0.3, 0.5, 0.8651],
            [0.05, 0.6, 0.2, 0.2064],
        ]
    ).T
    costs = 5 * distances - 2 * overlaps
    torch.testing.assert_close(match_quality(probs, costs, 1e-14), expected, atol=1e-4, rtol=0)
    assert match_quality(probs, costs, 0).tolist() == [1] * 4
    perfect = match_quality(torch.ones(1), torch.tensor([-2.0]), 0.25)
    assert perfect.item() == pytest.approx(0.75, abs=1e-5)


@pytest.mark.parametrize('seed', range(3))
def test_the_losses_equal_their_plain_forms(model, seed):
    rng = np.random.default_rng(seed)
    # No boxes, no relations, more boxes than queries, and more true cells than the quotas need.
    graphs = [random_graph(rng, *size) for size in ((3, 3), (0, 0), (4, 0), (7, 9), (2, 12))]
    batch = detected(model, graphs, seed)
    torch.testing.assert_close(model.loss_by_batch(batch), plain_losses(model, batch))


STACKED = graph([[10, 10, 60, 60], [30, 30, 80, 80], [20, 40, 50, 90]], [0, 1, 2], [[0, 1, 2]])


def test_a_batch_without_relations_trains_connectivity_alone(model):
    losses = model.loss_by_batch(
        detected(model, [replace(STACKED, relations=STACKED.relations[:0])])
    )
    assert losses['loss_relation'] == 0 and losses['loss_connectivity'] > 0


def test_pseudo_labels_are_trained_as_annotations_of_weight_beta():
    model = build('self_train', {'model.relation_loss.beta': 0.5})
    batch, made = detected(model, [STACKED]), []
    model.pseudo_labeller.register_forward_hook(lambda _, __, output: made.append(output))
    losses = model.loss_by_batch(batch)
    (labels, mask), pairs = made[0], all_pairs(batch)
    pseudo = list(map(tuple, torch.column_stack([pairs, labels])[mask].tolist()))
    logits = sigmoid_logits(model, batch)
    assert len(pseudo) >= 3
    for i, j, p in pseudo:
        assert max(i, j) < 3 and (i, j) != (0, 1) and p == logits[i, j][0].argmax()
    torch.testing.assert_close(losses, plain_losses(model, batch, pseudo))
    assert losses['loss_relation'] != plain_losses(model, batch)['loss_relation']


def test_a_dropped_relation_is_neither_true_nor_false():
    model, raw = build(), []
    model.relation_head.classify.register_forward_hook(lambda _, __, output: raw.append(output))
    relations = np.array([[0, 1, 2], [0, 2, IGNORED]])
    losses = model.loss_by_batch(detected(model, [replace(STACKED, relations=relations)]))
    gradient = torch.autograd.grad(losses['loss_relation'], raw)[0]
    assert gradient.any(1).tolist() == [row != 1 for row in range(20)]


def test_a_debiaser_weighs_the_loss(model):
    options = {
        'model.relation_loss': dict(negatives=3, non_matching=2),
        'model.debiasers': dict(weights=dict(type='Reweighting')),
    }
    debiased, batch = build(options=options), detected(model, [STACKED])
    debiased.debiasers[0].fit(graph_set([random_graph(np.random.default_rng(0), 6, 30)]), 0)
    weighted, plain = (one.loss_by_batch(batch) for one in (debiased, model))
    assert weighted['loss_connectivity'] == plain['loss_connectivity']
    assert weighted['loss_relation'] != plain['loss_relation']


@torch.no_grad()
def test_a_triplets_score_is_the_product_of_four():
    model = build(options={'model.frequency_bias': None}).eval()
    model.relation_head.classify.bias -= 2
    batch = detected(model, [STACKED])
    scores, labels = batch.features['logits'].softmax(1)[:, :-1].max(1)
    expected = {
        (i, j, p): (scores[i] * scores[j] * r[p].sigmoid() * k.sigmoid()).item()
        for (i, j), (r, k) in sigmoid_logits(model, batch).items()
        for p in range(PREDICATES)
    }
    (found,) = model.predict_by_batch(batch)
    assert found.labels.tolist() == labels.tolist()
    ours = dict(zip(map(tuple, found.relations.tolist()), found.relation_scores, strict=True))
    assert ours == pytest.approx(expected, rel=1e-4)


def test_scores_that_pass_a_sum_of_one_keep_their_proportions():
    probs = softmax_logits(torch.tensor([[50, 0, -200, -50], [-200, -200, -200, 200]])).softmax(1)
    torch.testing.assert_close(probs, torch.tensor([[2 / 3, 1 / 3, 0, 0], [0, 0, 0, 1]]))


@pytest.mark.parametrize(
    ('options', 'trained'),
    [
        ({}, set()),
        ({'model.train_decoder': True}, {'decoder', 'query_embedding'}),
        ({'detector.frozen': False}, {'backbone', 'neck', 'encoder', 'decoder', 'query_embedding'}),
    ],
)
def test_the_relation_losses_reach_what_trains_of_the_detector(options, trained):
    model = build(options=options)
    batch = model.join([Sample(0, '', (100, 100), STACKED)], [model.prepare(IMAGE, NO_BOXES)])
    with torch.autocast('cpu', torch.bfloat16, enabled='model.train_decoder' in options):
        losses = model.loss_by_batch(batch)
    (losses['loss_relation'] + losses['loss_connectivity']).backward()
    weights = model.detector.net.named_parameters()
    assert {k.split('.')[0] for k, w in weights if w.grad is not None and w.grad.any()} == trained
    assert ('loss_bbox' in losses) == bool(trained)


def test_it_trains_with_self_training_and_predicts(source, sample_root, tmp_path):  # noqa: F811
    options = {
        'detector': DETECTOR | {'source': source[1]},
        'train_cfg.max_iters': 2,
        'train_cfg.validations': 1,
        'default_hooks.pictures.limit': 0,
    }
    cfg = tiny_config(sample_root, tmp_path, options, CONFIG, detector=None)
    assert 'R@50' in run_training(cfg)
    first, last = (
        Checkpoint.read(tmp_path / stage / 'latest.safetensors').weights
        for stage in ('pretrain', 'self_train')
    )
    assert last['pseudo_labeller.counts'].sum() > 0
    for key in ('features.gate.weight', 'relation_head.disconnect.weight'):
        assert not torch.equal(first[key], last[key])
    assert SceneGraphInferencer(tmp_path)(build_dataset(cfg).root / 'test/1.png')


def test_bad_options_are_named():
    with pytest.raises(InputError, match='cannot do the task sgcls'):
        build(task='sgcls')
    with pytest.raises(InputError, match='type=AttentionDetr'):
        build(options={'detector.type': 'AdaptedDetr'})
    with pytest.raises(InputError, match=r'model\.smoothing is 1,'):
        build(options={'model.smoothing': 1})
    with pytest.raises(InputError, match='negatives is -1'):
        HardTripletLoss(negatives=-1)
