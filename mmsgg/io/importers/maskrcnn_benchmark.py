"""From the weights of Scene-Graph-Benchmark.pytorch's Faster R-CNN and Motif to ours.

There, background is class 0 and predicate 0; here it is last.
"""

import math
import re

import torch
from torch import Tensor

NET, HEAD = 'detector.net.', 'relation_head.'
RELATION = r'roi_heads\.relation\.'
UNION = RELATION + r'union_feature_extractor\.'
PREDICTOR = RELATION + r'predictor\.'
CONTEXT = PREDICTOR + r'context_layer\.'
# The start of a name there, and here. The first that fits applies.
RENAMES = (
    (r'backbone\.body\.(stem\.)?', NET + 'backbone.'),
    *((rf'backbone\.fpn\.fpn_inner{i + 1}', f'{NET}neck.lateral_convs.{i}.conv') for i in range(4)),
    *((rf'backbone\.fpn\.fpn_layer{i + 1}', f'{NET}neck.fpn_convs.{i}.conv') for i in range(4)),
    (r'rpn\.head\.conv', NET + 'rpn_head.rpn_conv'),
    (r'rpn\.head\.cls_logits', NET + 'rpn_head.rpn_cls'),
    (r'rpn\.head\.bbox_pred', NET + 'rpn_head.rpn_reg'),
    (r'roi_heads\.box\.feature_extractor\.fc6', NET + 'roi_head.bbox_head.shared_fcs.0'),
    (r'roi_heads\.box\.feature_extractor\.fc7', NET + 'roi_head.bbox_head.shared_fcs.1'),
    (r'roi_heads\.box\.predictor\.cls_score', NET + 'roi_head.bbox_head.fc_cls'),
    (r'roi_heads\.box\.predictor\.bbox_pred', NET + 'roi_head.bbox_head.fc_reg'),
    (RELATION + r'box_feature_extractor\.fc6', 'features.box_layers.1'),
    (RELATION + r'box_feature_extractor\.fc7', 'features.box_layers.3'),
    (UNION + r'feature_extractor\.fc6', 'features.union_layers.1'),
    (UNION + r'feature_extractor\.fc7', 'features.union_layers.3'),
    (UNION + r'feature_extractor\.pooler\.reduce_channel\.0', 'features.merge'),
    (UNION + 'rect_conv', 'features.masks'),
    (CONTEXT + 'obj_embed1', HEAD + 'object_input.words'),
    (CONTEXT + 'obj_embed2', HEAD + 'words'),
    (CONTEXT + 'pos_embed', HEAD + 'object_input.position'),
    (CONTEXT + 'obj_ctx_rnn', HEAD + 'object_context.lstm'),
    (CONTEXT + 'lin_obj_h', HEAD + 'object_context.output'),
    (CONTEXT + 'edge_ctx_rnn', HEAD + 'edge_context.lstm'),
    (CONTEXT + 'lin_edge_h', HEAD + 'edge_context.output'),
    (CONTEXT + r'decoder_rnn\.obj_embed', HEAD + 'decoder.words'),
    (CONTEXT + r'decoder_rnn\.input_linearity', HEAD + 'decoder.project'),
    (CONTEXT + r'decoder_rnn\.state_linearity', HEAD + 'decoder.cell.recurrent'),
    (CONTEXT + r'decoder_rnn\.out_obj', HEAD + 'decoder.classify'),
    (PREDICTOR + 'post_emb', HEAD + 'roles'),
    (PREDICTOR + 'post_cat', HEAD + 'join'),
    (PREDICTOR + 'up_dim', HEAD + 'reduce'),
    (PREDICTOR + 'rel_compress', HEAD + 'classify'),
    (PREDICTOR + r'freq_bias\.obj_baseline\.weight', 'frequency_bias.table'),
)
# Anchors follow from the config; the running means serve only TDE.
UNUSED = re.compile(r'rpn\.anchor_generator\.|roi_heads\.attribute\.|.*\.untreated_')
BY_CLASS = re.compile(r'\.(fc_cls|classify|words)\.')
BATCH_NORM_EPS = 1e-5


def convert(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights under our names. An unknown one keeps its own, and so fits nowhere."""
    ours = {_renamed(key): value for key, value in weights.items() if not UNUSED.match(key)}
    if (words := ours.get(f'{HEAD}decoder.words.weight')) is not None:
        ours[f'{HEAD}decoder.start'], ours[f'{HEAD}decoder.words.weight'] = words[:1], words[1:]
    if words is not None and (both := ours.get(f'{HEAD}decoder.project.weight')) is not None:
        ours[f'{HEAD}decoder.project.weight'] = both[:, : -words.size(1)]
        ours[f'{HEAD}decoder.project_word.weight'] = both[:, -words.size(1) :]
    for key, value in list(ours.items()):
        if BY_CLASS.search(key):
            ours[key] = value.roll(-1, 0)
        elif '.fc_reg.' in key:
            ours[key] = value[4:]
        elif key == 'frequency_bias.table':
            side = math.isqrt(len(value))
            ours[key] = value.view(side, side, -1)[1:, 1:].flatten(0, 1).roll(-1, 1)
        elif key.startswith(NET) and key.endswith('running_var'):
            # The frozen batch norm there adds nothing to the variance.
            ours[key] = value - BATCH_NORM_EPS
            ours[key.replace('running_var', 'num_batches_tracked')] = torch.tensor(0)
    return ours


def _renamed(key: str) -> str:
    for pattern, start in RENAMES:
        if found := re.match(pattern, key):
            return start + key[found.end() :]
    return key
