import os
from functools import cache
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from mmsgg.config import load_config, model_config
from mmsgg.models import SoftmaxFocalLoss
from mmsgg.models.layers.relation_encoder import RelationEncoder
from mmsgg.models.pretraining import EncoderPretraining, MoCo, SimCLR
from mmsgg.models.pretraining.bank import FeatureBank, Objects
from mmsgg.models.pretraining.model import collapse_measures
from mmsgg.models.task_modules.pairs import all_pairs
from mmsgg.utils import InputError

from ..helpers import DEVICES, HEADS, batch_of, build_model, graph, python, statistics, vocabulary

PRETRAINERS = ['SimCLR', 'MoCo', 'BYOL', 'SimSiam', 'BarlowTwins']


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from([0, 5, 2**32 - 1])), min_size=1, max_size=9
    )
)
def test_a_swap_keeps_the_label_and_changes_the_image(rows):
    torch.manual_seed(0)
    labels, images = torch.tensor(rows).unbind(1)
    objects, bank = Objects(torch.arange(len(rows))[:, None].float(), labels, images), FeatureBank()
    bank.fill(objects)
    drawn = torch.cat([bank.swap(objects) for _ in range(150)], dim=1).long()
    for row, (label, image) in enumerate(rows):
        donors = {k for k, other in enumerate(rows) if other[0] == label and other[1] != image}
        assert set(drawn[row].tolist()) == (donors or {row})


def pretraining(pretrainer='SimCLR'):
    detector = load_config(HEADS['sepir'], detector='tiny_rcnn').detector
    meta = dict(vocabulary=vocabulary(), statistics=statistics([1]))
    return EncoderPretraining(dict(type=pretrainer), 16, task='sgdet', detector=detector, **meta)


selector = cache(pretraining)


def detections(*rows):
    """Two equal images, from rows of (x, label, score)."""
    found = graph([[x, 0, x + 10, 10] for x, *_ in rows], [0] * len(rows), [])
    batch = batch_of([found] * 2, [found] * 2)
    probs = [[score * (c == label) for c in range(3)] + [1 - score] for _, label, score in rows]
    batch.features['logits'] = torch.tensor(probs * 2).log()
    return batch


def test_duplicates_merge_and_unsure_pairs_are_cut():
    batch = detections((1, 0, 0.8), (0, 0, 0.9), (0, 1, 0.4), (50, 0, 0.2), (70, 2, 0.05))
    pairs = pretraining().select(batch)[1].tolist()
    first = [[1, 2], [1, 3], [2, 1], [3, 1]]
    assert pairs == first + (np.array(first) + 5).tolist()


@given(
    st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 1), st.sampled_from(range(3, 100, 7))),
        min_size=1,
        max_size=6,
        unique_by=lambda row: row[2],
    )
)
@settings(max_examples=25)
def test_the_selected_pairs_are_those_of_a_plain_loop(rows):
    kept = []
    for i in sorted(range(len(rows)), key=lambda i: -rows[i][2]):
        # Boxes that are 10 wide overlap by more than half if they are at most 3 apart.
        if not any(rows[k][1] == rows[i][1] and abs(rows[k][0] - rows[i][0]) <= 3 for k in kept):
            kept.append(i)
    first = sorted([a, b] for a, b in permutations(kept, 2) if rows[a][2] * rows[b][2] > 900)
    batch = detections(*((x, label, percent / 100) for x, label, percent in rows))
    pairs = selector().select(batch)[1].tolist()
    assert pairs == first + [[a + len(rows), b + len(rows)] for a, b in first]


def test_nothing_to_pretrain_on_is_an_error():
    with pytest.raises(InputError, match='nothing to pretrain on'):
        pretraining().before_training(
            lambda use: [use(None, detections((0, 0, 0.9), (50, 1, 0.05)))]
        )


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('mixed', [False, True])
@pytest.mark.parametrize('name', PRETRAINERS)
def test_a_step_trains_the_encoder_even_without_pairs(name, mixed, device):
    model = pretraining(name).to(device).train()
    full, empty = (
        b.to(device) for b in (detections((0, 0, 0.9), (50, 1, 0.9)), detections((0, 0, 0.9)))
    )
    model.before_training(lambda use: [use(None, full)])
    for batch in (full, empty):
        model.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            losses = model.loss_by_batch(batch)
        losses['loss_pretraining'].backward()
        assert all(w.grad.isfinite().all() for w in model.parameters() if w.requires_grad)


@pytest.mark.parametrize('masked', [False, True])
def test_simclr_is_nt_xent(masked):
    simclr, views = SimCLR(RelationEncoder(3, 8), mask_same_labels=masked), torch.randn(2, 4, 2, 3)
    kinds, z, losses = torch.tensor([7, 7, 1, 2]), F.normalize(simclr.network(views), dim=2), []
    for view, i in np.ndindex(2, 4):
        others = [j for j in range(4) if (kinds[j] != kinds[i] if masked else j != i)]
        logits = torch.cat([z[1 - view, i][None], *z[:, others]]) @ z[view, i] / 0.1
        losses.append(-logits.log_softmax(0)[0])
    torch.testing.assert_close(simclr(views, kinds), torch.stack(losses).mean())


def test_mocos_queue_takes_the_keys_of_its_average():
    moco, views = (
        MoCo(RelationEncoder(3, 8), momentum=0.25, queue_length=6),
        torch.randn(2, 4, 2, 3),
    )
    before, start = moco.queue.clone(), moco.network.encoder.first.bias.clone()
    moco(views, None)
    torch.testing.assert_close(
        moco.queue, torch.cat([F.normalize(moco.network(views[1:])[0]), before[:2]])
    )
    moco.network.encoder.first.bias.data += 1
    moco(views, None)
    torch.testing.assert_close(moco.target.module.encoder.first.bias, start + 0.25)


RANKS = """
import torch, mmsgg
from mmsgg.models.layers.relation_encoder import RelationEncoder
from mmsgg.registry import MODELS

def run(name, rows):
    torch.manual_seed(0)
    pretrainer = MODELS.build(dict(type=name, encoder=RelationEncoder(3, 8))).eval()
    views, kinds = torch.randn(2, 7, 2, 3)[:, rows], torch.arange(7)[rows]
    loss = pretrainer(views, kinds)
    loss.backward()
    return loss, pretrainer.network.encoder.first.weight.grad

names = ('SimCLR', 'BarlowTwins')
alone = [run(name, slice(7)) for name in names]
torch.distributed.init_process_group('gloo')
for name, expected in zip(names, alone):
    loss, gradient = run(name, [slice(2), slice(2, 7)][torch.distributed.get_rank()])
    torch.distributed.all_reduce(gradient)
    torch.testing.assert_close((loss, gradient / 2), expected, atol=1e-4, rtol=1e-3)
"""


def test_two_uneven_ranks_give_the_loss_and_the_gradient_of_one(tmp_path):
    (tmp_path / 'ranks.py').write_text(f"import sys; sys.path.insert(0, '.')\n{RANKS}")
    launch = ['-m', 'torch.distributed.run', '--standalone', '--nproc-per-node=2']
    result = python(*launch, tmp_path / 'ranks.py', env=os.environ | {'CUDA_VISIBLE_DEVICES': ''})
    assert result.returncode == 0, result.stderr


def test_collapse_measures():
    same, axes = torch.ones(6, 3), torch.cat([torch.eye(3), -torch.eye(3)])
    assert [value.item() for value in collapse_measures(same).values()] == pytest.approx(
        [0, 0], abs=1e-3
    )
    assert [value.item() for value in collapse_measures(axes).values()] == pytest.approx([1, 3])


def test_the_encoder_is_the_same_per_object_as_per_pair():
    encoder, objects, pairs = (
        RelationEncoder(5, 8),
        torch.randn(4, 5),
        torch.tensor([[0, 3], [2, 1]]),
    )
    torch.testing.assert_close(encoder.among(objects)(pairs), encoder(objects[pairs]))


@pytest.mark.parametrize(
    ('option', 'changed'), [('use_words', 'labels'), ('use_location', 'boxes')]
)
@torch.no_grad()
def test_an_ablated_input_is_not_read(option, changed):
    for used in (True, False):
        model = build_model(
            options={f'model.relation_head.{option}': used}, config=HEADS['sepir']
        ).eval()
        a, b = (batch_of([graph([[0, 0, 9, 9], [5, 5, 20, 20]], [0, 1], [])]) for _ in range(2))
        getattr(b, changed)[0] += 1
        assert torch.equal(*(model.infer(x, for_training=True)[2] for x in (a, b))) != used


@pytest.mark.parametrize('name', ['random', 'raw'])
def test_a_probe_is_one_linear_layer_that_reads_no_box_and_no_label(name):
    model = build_model(config=f'probe_{name}_vg.py').train()
    head, batch = model.relation_head, batch_of([graph([[0, 0, 9, 9]] * 4, [0, 1, 2, 0], [])])
    assert [key for key, w in model.named_parameters() if w.requires_grad] == [
        'relation_head.classify.weight',
        'relation_head.classify.bias',
    ]
    ends = batch.features['objects'].float()[all_pairs(batch)]
    rows = head.encoder(ends) if name == 'random' else F.layer_norm(ends, ends.shape[2:]).flatten(1)
    rows = (rows - rows.mean(0)) / (rows.var(0, correction=0) + 1e-5).sqrt()
    expected = head.classify(rows / rows.size(1) ** 0.5) + head.prior
    torch.testing.assert_close(model.infer(batch).logits, expected, atol=1e-4, rtol=0)


def test_what_a_probe_cannot_do_is_refused():
    with pytest.raises(InputError, match='cannot label objects'):
        build_model('sgcls', options={'model.refine_labels': True}, config='probe_raw_vg.py')


@pytest.mark.parametrize(('detector', 'own'), [('owlvit', False), ('conditional_detr', True)])
def test_the_detector_decides_whether_sepir_labels_objects(detector, own):
    model = model_config(load_config(HEADS['sepir'], 'sgcls', detector=detector))
    assert model.get('refine_labels', True) == own


def test_the_focal_loss():
    loss = SoftmaxFocalLoss()(torch.tensor([[0.8, 0.2], [0.5, 0.5]]).log(), torch.tensor([0, 1]))
    assert loss.item() == pytest.approx(-0.25 * (0.04 * np.log(0.8) + 0.25 * np.log(0.5)) / 2)
