"""From the weights of the reference code's relation predictors to those of our heads.

Each function removes what it understands from ``theirs``, whose names start inside the predictor.
It returns weights whose names start inside the head, still with background first.
"""

import torch
from torch import Tensor

from .renaming import Weights, take

CONTEXT = r'context_layer\.'
DECODER = CONTEXT + r'decoder_rnn\.'
# What Motif and VCTree share. Only a causal predictor reads any of the running means.
SHARED = (
    (CONTEXT + 'untreated_', None),
    (CONTEXT + 'obj_embed1', 'object_input.words'),
    (CONTEXT + 'obj_embed2', 'words'),
    (CONTEXT + 'pos_embed', 'object_input.position'),
    (DECODER + 'obj_embed', 'decoder.words'),
    (DECODER + r'out(_obj)?\b', 'decoder.classify'),
    ('post_emb', 'roles'),
    ('post_cat', 'join'),
    ('up_dim', 'reduce'),
    ('(rel|ctx)_compress', 'classify'),
)
MOTIF = (
    (CONTEXT + 'obj_ctx_rnn', 'object_context.lstm'),
    (CONTEXT + 'lin_obj_h', 'object_context.output'),
    (CONTEXT + 'edge_ctx_rnn', 'edge_context.lstm'),
    (CONTEXT + 'lin_edge_h', 'edge_context.output'),
    (DECODER + 'input_linearity', 'decoder.project'),
    (DECODER + 'state_linearity', 'decoder.cell.recurrent'),
)
CAUSAL = (
    (r'post_cat\.0', 'join'),
    ('ctx_compress', 'classify.1'),
    ('vis_compress', 'visual'),
    (r'spt_emb\.0', 'geometry.1'),
    (r'spt_emb\.2', 'geometry.3'),
    # With sum fusion, these cancel in TDE.
    ('untreated_(conv_spt|feat)|avg_post_ctx', None),
)
CAUSES = {'untreated_spt': 'geometry.0', 'context_layer.untreated_edg_feat': 'edge_context.cause'}
VCTREE = (
    (CONTEXT + 'box_embed', 'links.position'),
    (CONTEXT + 'overlap_embed', 'links.overlap'),
    (CONTEXT + 'score_pre', 'links.roles.0'),
    (CONTEXT + 'vision_prior', 'links.gate'),
    # The decoder's word table and classifier are saved twice.
    (DECODER + r'decoderLSTM\.embed_', None),
)
# A tree cell's gates are input, output, forget (one for each source), candidate and highway there.
# Here the output gate follows the candidate.
GATE_ORDERS = {1: [0, 2, 3, 1, 4], 2: [0, 2, 3, 4, 1, 5]}

PAIRWISE = CONTEXT + r'pairwise_feature_extractor\.'
NECK = CONTEXT + r'relation_conf_aware_models\.(\d+)\.'
BGNN = (
    (PAIRWISE + 'obj_embed_on_prob_dist', 'inputs.object_input.words'),
    (PAIRWISE + 'pos_embed', 'inputs.object_input.position'),
    (PAIRWISE + 'obj_embed_on_pred_label', 'inputs.words'),
    (PAIRWISE + 'obj_hidden_linear', 'inputs.summary'),
    (PAIRWISE + 'obj_feat_aug_finalize_fc', 'inputs.objects'),
    (PAIRWISE + 'pairwise_obj_feat_updim_fc', 'inputs.roles'),
    (PAIRWISE + 'spt_emb', 'inputs.geometry'),
    (PAIRWISE + 'pairwise_rel_feat_finalize_fc', 'inputs.pairs'),
    (PAIRWISE + 'rel_feature_up_dim', 'inputs.visual'),
    (CONTEXT + 'obj_downdim_fc', 'reduce_objects'),
    (CONTEXT + 'rel_downdim_fc', 'reduce_pairs'),
    (NECK + 'vis_embed', r'necks.\1.visual'),
    (NECK + 'obj_pos_embed', r'necks.\1.symbolic.position'),
    (NECK + 'obj_sem_embed', r'necks.\1.symbolic.words'),
    (NECK + r'proposal_box_feat_extract\.1', r'necks.\1.symbolic.join'),
    (NECK + 'fusion_feat', r'necks.\1.link.0'),
    (NECK + r'proposal_relness_cls_fc\.4', r'necks.\1.link.3'),
    (NECK + 'proposal_relness_cls_fc', r'necks.\1.link.1'),
    ('rel_classifier', 'classify'),
    ('obj_classifier', 'classify_objects'),
    # The reference creates these, and never calls them.
    (CONTEXT + '(obj_pair2rel_fuse|padding_feature|learnable_relness_score)', None),
    (CONTEXT + r'gate_\w+\.\d+\.(aux_)?gate_weight', None),
)
# In the order of MessageStep's routes.
ROUTES = ('pred2sub', 'pred2obj', 'sub2pred', 'obj2pred')


def motif(theirs: Weights) -> Weights:
    """Return the weights of ``MotifHead``."""
    return _split_decoder(take(theirs, SHARED + MOTIF))


def causal_motif(theirs: Weights) -> Weights:
    """Return the weights of ``ImportedCausalHead``, with the running means that TDE needs."""
    ours: Weights = {}
    for mean, cause in CAUSES.items():
        # The reference uses its means as they are, without a correction for their start at 0.
        ours |= {f'{cause}.mean': theirs.pop(mean)[None], f'{cause}.filled': torch.ones(1, 1)}
    return ours | take(theirs, CAUSAL) | motif(theirs)


def vctree(theirs: Weights) -> Weights:
    """Return the weights of ``ImportedVCTreeHead``."""
    ours = take(theirs, SHARED + VCTREE)
    for kind in ('weight', 'bias'):
        for there, here in (('obj', 'object_context'), ('edge', 'edge_context')):
            cell = f'context_layer.{there}_ctx_rnn.multi_layer_lstm.0.treeLSTM_{{}}ward.treeLSTM'
            rising, up = _tree_cell(theirs, cell.format('fore'), kind, sources=2)
            falling, down = _tree_cell(theirs, cell.format('back'), kind, sources=1)
            ours[f'{here}.project.{kind}'] = torch.cat([rising, falling])
            ours |= {f'{here}.up.recurrent.{kind}': up, f'{here}.down.recurrent.{kind}': down}
        ours[f'decoder.project.{kind}'], ours[f'decoder.cell.recurrent.{kind}'] = _tree_cell(
            theirs, 'context_layer.decoder_rnn.decoderLSTM', kind, sources=1
        )
        feature, word, *roles = (
            theirs.pop(f'context_layer.{name}.{kind}')
            for name in ('obj_reduce', 'emb_reduce', 'score_sub', 'score_obj')
        )
        ours[f'links.roles.2.{kind}'] = torch.cat(roles)
        ours[f'links.appearance.{kind}'] = (
            torch.block_diag(feature, word) if kind == 'weight' else torch.cat([feature, word])
        )
    side = len(ours['words.weight'])
    prior = theirs.pop('context_layer.bi_freq_prior.weight').view(side, side)
    return _split_decoder(ours) | {'links.prior': prior.roll((-1, -1), (0, 1))}


def bgnn(theirs: Weights) -> Weights:
    """Return the weights of ``ImportedBGNNHead`` with GSL. Its bias has background last."""
    ours, step = take(theirs, BGNN), 0
    while f'context_layer.gate_pred2sub.{step}.w.0.weight' in theirs:
        for kind in ('weight', 'bias'):
            for layer, here in ((0, 'norm'), (2, 'gate')):
                names = (f'context_layer.gate_{route}.{step}.w.{layer}.{kind}' for route in ROUTES)
                routes = torch.stack([theirs.pop(name) for name in names])
                ours[f'steps.{step}.{here}_{kind}'] = (
                    routes.mT if routes.dim() == 3 else routes[:, None]
                )
            for there, here in (('object', 'objects'), ('pred', 'pairs')):
                start = f'context_layer.{there}_msg_fusion.{step}'
                ours[f'steps.{step}.update_{here}.{kind}'] = _sum_of_layers(
                    theirs, kind, f'{start}.wih', f'{start}.whh'
                )
        step += 1
    side = len(ours['inputs.words.weight'])
    table = theirs.pop('freq_bias.obj_baseline.weight') * theirs.pop('freq_lambda')
    return ours | {'frequencies': table.view(side, side, -1).roll((-1, -1, -1), (0, 1, 2))}


def _sum_of_layers(theirs: Weights, kind: str, *layers: str) -> Tensor:
    """Return the 'weight' or 'bias' of one linear layer that adds these, on their joined inputs."""
    parts = [theirs.pop(f'{layer}.{kind}') for layer in layers]
    return torch.cat(parts, dim=1) if kind == 'weight' else torch.stack(parts).sum(0)


def _tree_cell(theirs: Weights, cell: str, kind: str, sources: int) -> tuple[Tensor, Tensor]:
    """Return the 'weight' or 'bias' of a highway cell's input projection and recurrent layer."""

    def reordered(gates: Tensor) -> Tensor:
        return gates.unflatten(0, (4 + sources, -1))[GATE_ORDERS[sources]].flatten(0, 1)

    gates = f'{cell}.io{"f" * sources}u'
    states = [f'{gates}h'] if sources == 1 else [f'{gates}h_left', f'{gates}h_right']
    projection = reordered(theirs.pop(f'{gates}x.{kind}')), theirs.pop(f'{cell}.px.{kind}')
    return torch.cat(projection), reordered(_sum_of_layers(theirs, kind, *states))


def _split_decoder(ours: Weights) -> Weights:
    """Part the decoder's start from its word table, and the words' projection from the rest."""
    if (words := ours.get('decoder.words.weight')) is not None:
        both = ours['decoder.project.weight'].tensor_split([-words.size(1)], dim=1)
        ours['decoder.project.weight'], ours['decoder.project_word.weight'] = both
        ours['decoder.start'], ours['decoder.words.weight'] = words[:1], words[1:]
    return ours
