"""The published predictors, on state dicts that have their names and random values."""

import zipfile

import pytest
import torch
from torch import nn

from mmsgg.apis import import_checkpoint, importing, run_test
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.importers import convert, find_predictor, read_weights
from mmsgg.models.layers import HighwayLSTMCell
from mmsgg.models.layers.messages import MessageStep
from mmsgg.utils import InputError

from ..helpers import ROOT, tiny_config
from .test_importing import NARROW, PREDICTOR, saved, their_layout  # noqa: F401

# Classes and predicates with background, and the hidden, feature and word widths.
C, P, H, D, W = 9, 10, 8, 16, 200
INPUT, EDGE = D + W + 128, W + D + H
OUT = 'out.safetensors'


def layers(start='', **shapes):
    """Random linear layers for (outputs, inputs), batch norms for a width, or given tensors."""
    weights = {}
    for name, shape in shapes.items():
        name = start + name.replace('__', '.')
        if isinstance(shape, torch.Tensor):
            weights[name] = shape
            continue
        if isinstance(shape, int):
            shape = nn.BatchNorm1d(shape)
        layer = nn.Linear(*shape[::-1]) if isinstance(shape, tuple) else shape
        for key, value in layer.state_dict().items():
            noise = torch.rand(value.shape) / 4 if value.dim() == 1 else 0
            weights[f'{name}.{key}'] = value + noise
    return weights


def position(start):
    return layers(start, pos_embed__0=(32, 9), pos_embed__1=32, pos_embed__2=(128, 32))


def frequencies():
    return layers(freq_bias__obj_baseline=nn.Embedding(C * C, P))


def context():
    tables = dict(obj_embed1=C, obj_embed2=C, decoder_rnn__obj_embed=C + 1)
    own = layers('context_layer.', **{k: nn.Embedding(rows, W) for k, rows in tables.items()})
    own |= layers(
        'context_layer.untreated_', obj_feat=torch.rand(INPUT), edg_feat=torch.rand(W + D)
    )
    return own | position('context_layer.') | layers(post_emb=(2 * H, H)) | frequencies()


def causal():
    own = layers(
        'context_layer.',
        obj_ctx_rnn=nn.LSTM(INPUT, H, bidirectional=True),
        edge_ctx_rnn=nn.LSTM(EDGE, H, bidirectional=True),
        lin_obj_h=(H, 2 * H),
        lin_edge_h=(H, 2 * H),
        decoder_rnn__input_linearity=(6 * H, INPUT + H + W),
        decoder_rnn__state_linearity=(5 * H, H),
        decoder_rnn__out_obj=(C, H),
    )
    own |= layers(post_cat__0=(D, 2 * H), ctx_compress=(P, D), vis_compress=(P, D))
    own |= layers(spt_emb__0=(H, 32), spt_emb__2=(D, H), untreated_spt=torch.rand(32))
    return context() | own | layers(avg_post_ctx=torch.rand(D), untreated_feat=torch.rand(D))


def vctree():
    def down(start, inputs, n):
        return layers(start, px=(n, inputs), iofux=(5 * n, inputs), iofuh=(5 * n, n))

    own = down('context_layer.decoder_rnn.decoderLSTM.', INPUT + H + W, H)
    for name, inputs in (('obj', INPUT), ('edge', EDGE)):
        start, n = f'context_layer.{name}_ctx_rnn.multi_layer_lstm.0.treeLSTM_', H // 2
        own |= down(f'{start}backward.treeLSTM.', inputs, n)
        states = dict.fromkeys(('ioffuh_left', 'ioffuh_right'), (6 * n, n))
        own |= layers(
            f'{start}foreward.treeLSTM.', px=(n, inputs), ioffux=(6 * n, inputs), **states
        )
    own |= layers('context_layer.decoder_rnn.', out=(C, H), decoderLSTM__embed_out_layer=(C, H))
    for name, inputs in (('box', 9), ('overlap', 6)):
        own |= layers(f'context_layer.{name}_embed.', **{'0': (128, inputs), '1': 128})
    own |= layers('context_layer.score_', pre=(H, 512), sub=(H, H), obj=(H, H))
    own |= layers('context_layer.', obj_reduce=(128, D), emb_reduce=(128, W))
    own |= layers('context_layer.', vision_prior=(1, 3 * H + 1))
    own['context_layer.bi_freq_prior.weight'] = -torch.rand(1, C * C)
    return context() | own | layers(post_cat=(4, 2 * H), up_dim=(4, D), ctx_compress=(P, 4))


def bgnn():
    start, wide, q = 'context_layer.pairwise_feature_extractor.', 4 * H, H // 4
    own = position(start) | layers(
        start,
        obj_embed_on_prob_dist=nn.Embedding(C, W),
        obj_embed_on_pred_label=nn.Embedding(C, W),
        obj_hidden_linear=(H, INPUT),
        obj_feat_aug_finalize_fc__0=(wide, EDGE),
        pairwise_obj_feat_updim_fc=(2 * H, EDGE),
        spt_emb__0=(H, 32),
        spt_emb__2=(2 * H, H),
        pairwise_rel_feat_finalize_fc__0=(wide, 2 * H),
        rel_feature_up_dim=(wide, D),
    )
    own |= layers('context_layer.', obj_downdim_fc__0=(H, wide), rel_downdim_fc__0=(H, wide))
    own |= layers('context_layer.', obj_pair2rel_fuse__0=2 * H, padding_feature=torch.zeros(H))
    for i in range(3):
        for route in ('sub2pred', 'obj2pred', 'pred2sub', 'pred2obj'):
            gate = dict(w__0=nn.LayerNorm(2 * H), w__2=(q, 2 * H), gate_weight=torch.ones(1))
            own |= layers(f'context_layer.gate_{route}.{i}.', **gate)
        for name in ('object', 'pred'):
            own |= layers(f'context_layer.{name}_msg_fusion.{i}.', wih=(H, H), whh=(H, H))
        own |= layers(
            f'context_layer.relation_conf_aware_models.{i}.',
            obj_sem_embed=nn.Embedding(C, W),
            obj_pos_embed__0=(q, 9),
            obj_pos_embed__2=(q, q),
            proposal_box_feat_extract__1=(H, 2 * (q + W)),
            vis_embed__1=(H, H if i else wide),
            fusion_feat__0=nn.LayerNorm(3 * H),
            fusion_feat__2=(H, 3 * H),
            proposal_relness_cls_fc__0=nn.LayerNorm(H),
            proposal_relness_cls_fc__2=(q, H),
            proposal_relness_cls_fc__4=(1, q),
        )
    own |= layers(rel_classifier=(P, H), obj_classifier=(C, H), freq_lambda=torch.tensor([2.0]))
    return own | frequencies()


def named(predictor):
    return {f'{PREDICTOR}.{key}': value for key, value in predictor.items()}


def head_weights(predictor):
    ours, unknown = convert(theirs := named(predictor), find_predictor(theirs))
    assert not unknown
    return {key.removeprefix('relation_head.'): value for key, value in ours.items()}


def load(layer, weights, start):
    layer.load_state_dict({k.removeprefix(start): v for k, v in weights.items() if start in k})
    return layer


def applied(weights, name, inputs):
    return inputs @ weights[f'{name}.weight'].T + weights[f'{name}.bias']


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def run(saved, sample_root, tmp_path):  # noqa: F811
    """Import a predictor, with the narrow detector and extractors, to ``tmp_path / OUT``."""

    def run(predictor, config, task='sgcls', options=None, **flags):
        rest = {k: v for k, v in saved[0].items() if k.startswith(('detector', 'features'))}
        theirs = {k.removeprefix('module.'): v for k, v in their_layout(rest).items()}
        torch.save({'model': theirs | named(predictor)}, tmp_path / 'in.pth')
        config = ROOT / f'configs/baselines/{config}_vg.py'
        options = NARROW | (options or {})
        cfg = tiny_config(sample_root, tmp_path, options, config, task=task, detector='x101')
        assert import_checkpoint(cfg, tmp_path / 'in.pth', tmp_path / OUT, **flags)
        return cfg

    return run


@pytest.mark.parametrize(
    ('predictor', 'config', 'task', 'options'),
    [
        (causal, 'imported_causal_motif', 'predcls', {'model.debiasers.tde.type': 'TDE'}),
        (vctree, 'imported_vctree', 'sgcls', {'model.relation_head.joint_dim': 4}),
        (bgnn, 'imported_bgnn_gsl', 'sgdet', {}),
    ],
)
def test_a_predictor_is_imported_and_tested(run, tmp_path, predictor, config, task, options):
    cfg = run(predictor(), config, task, options)
    assert ('mAP' in run_test(cfg, tmp_path / OUT)) == (task == 'sgdet')


def test_a_causal_predictor_keeps_its_means_and_moves_background_last():
    ours = head_weights(theirs := causal())
    assert ours['geometry.0.mean'][0].equal(theirs['untreated_spt'])
    assert ours['edge_context.cause.mean'][0].equal(theirs['context_layer.untreated_edg_feat'])
    for here, there in (('visual', 'vis_compress'), ('classify.1', 'ctx_compress')):
        assert ours[f'{here}.weight'].equal(theirs[f'{there}.weight'][[*range(1, P), 0]])


@pytest.mark.parametrize('sources', [1, 2])
def test_a_tree_cell_computes_the_same(sources):
    ours, n = head_weights(theirs := vctree()), H // 2
    way, here = (('backward', 'down'), ('foreward', 'up'))[sources - 1]
    start = f'context_layer.obj_ctx_rnn.multi_layer_lstm.0.treeLSTM_{way}.treeLSTM.'
    x, (states, memories) = torch.randn(1, INPUT), torch.randn(2, sources, 1, n)
    names = (['iofux', 'iofuh'], ['ioffux', 'ioffuh_left', 'ioffuh_right'])[sources - 1]
    gates = sum(applied(theirs, start + k, v) for k, v in zip(names, [x, *states], strict=True))
    i, o, *forget, u, r = gates.view(-1, 1, n)
    memory = i.sigmoid() * u.tanh() + (torch.stack(forget).sigmoid() * memories).sum(0)
    state = applied(theirs, f'{start}px', x).lerp(o.sigmoid() * memory.tanh(), r.sigmoid())

    cell = load(HighwayLSTMCell(n, sources), ours, f'object_context.{here}.')
    projected = applied(ours, 'object_context.project', x).split(7 * n, dim=1)[2 - sources]
    result = cell(projected, states.view(1, -1), memories.view(1, -1))
    torch.testing.assert_close(result, (state, memory))


def test_the_link_scorer_joins_its_layers():
    ours = head_weights(theirs := vctree())
    x, word, code = torch.randn(D), torch.randn(W), torch.randn(H)
    for here, given, parts in (
        ('appearance', torch.cat([x, word]), {'obj_reduce': x, 'emb_reduce': word}),
        ('roles.2', code, {'score_sub': code, 'score_obj': code}),
    ):
        expected = torch.cat([applied(theirs, f'context_layer.{k}', v) for k, v in parts.items()])
        torch.testing.assert_close(applied(ours, f'links.{here}', given), expected)
    prior = theirs['context_layer.bi_freq_prior.weight'][0]
    assert (ours['links.prior'][1, 4], ours['links.prior'][-1, 0]) == (prior[2 * C + 5], prior[1])


def test_a_message_step_computes_the_same():
    ours = head_weights(theirs := bgnn())
    (subject, other), pair = (objects := torch.randn(2, H)), torch.randn(H)

    def message(route, target, source):
        start = f'context_layer.gate_{route}.1.w.'
        normed = load(nn.LayerNorm(2 * H), theirs, f'{start}0.')(torch.cat([target, source]))
        return source * applied(theirs, f'{start}2', normed.relu()).sigmoid().mean() / 2

    def updated(name, messages, state):
        start = f'context_layer.{name}_msg_fusion.1.'
        both = applied(theirs, f'{start}wih', messages.relu())
        return state + both + applied(theirs, f'{start}whh', state.relu())

    step = load(MessageStep(H), ours, 'steps.1.')
    sent, state = step.send(objects, pair[None], torch.tensor([[0, 1]]), step.runs([1]))
    received = message('sub2pred', pair, subject) + message('obj2pred', pair, other)
    torch.testing.assert_close(state[0], updated('pred', received, pair))
    received = torch.stack([message('pred2sub', subject, pair), message('pred2obj', other, pair)])
    expected = updated('object', received, objects)
    torch.testing.assert_close(step.receive(objects, sent[:, 0]), expected)
    # Background as the subject, and the class that is 3 there.
    row = 2 * theirs['freq_bias.obj_baseline.weight'][3]
    assert ours['frequencies'][-1, 2].equal(torch.cat([row[1:], row[:1]]))


@pytest.mark.parametrize(
    ('predictor', 'config', 'message'),
    [
        # This one has the same shapes.
        (vctree, 'plain_vctree', 'a VCTreePredictor, but .* VCTreeHead. .*/imported_vctree_vg.py'),
        (causal, 'tde_motif', 'sum fusion, but .* MotifHead. .*/imported_causal_motif_vg.py'),
        (vctree, 'imported_vctree', 'This file needs model.relation_head.joint_dim=4'),
        (
            lambda: causal() | layers(ctx_gate_fc=(P, D)),
            'imported_causal_motif',
            'gate fusion, which cannot be imported.* configs/detectors/x101_vg.py',
        ),
        (
            lambda: {k: v for k, v in vctree().items() if 'score_sub' not in k},
            'imported_vctree',
            'lacks the tensor for .context_layer.score_sub.weight',
        ),
        (
            lambda: causal() | layers(ctx_compress=(51, D)),
            'imported_causal_motif',
            'for 50 predicates, but the dataset has 9',
        ),
    ],
)
def test_a_wrong_file_is_named(run, tmp_path, predictor, config, message):
    with pytest.raises(InputError, match=message):
        run(predictor(), config)
    assert not (tmp_path / OUT).exists()


def test_unknown_tensors_and_another_task_are_reported(run, tmp_path, monkeypatch):
    logged, theirs = [], causal() | layers(probe=(1, 1))
    monkeypatch.setattr(importing, 'print_log', lambda message, *_: logged.append(message))
    theirs['context_layer.decoder_rnn.input_linearity.bias'].zero_()
    with pytest.raises(InputError, match=r'2 tensors .*predictor\.probe\.bias.*--skip-unknown'):
        run(theirs, 'imported_causal_motif')
    run(theirs, 'imported_causal_motif', skip_unknown=True)
    assert 'Left out 2 tensors' in logged[0]
    assert 'a model for PredCls' in logged[1]
    assert not any('probe' in key for key in Checkpoint.read(tmp_path / OUT).weights)


def test_an_archive_is_to_be_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / 'download.zip', 'w') as archive:
        archive.writestr('run/model_final.pth', '')
    with pytest.raises(InputError, match=r'Unpack it, and import the file run/model_final\.pth'):
        read_weights(tmp_path / 'download.zip')
