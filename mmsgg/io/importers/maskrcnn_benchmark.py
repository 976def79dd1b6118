"""From the weights of the maskrcnn-benchmark family to ours.

There, background is class 0 and predicate 0; here it is last.
"""

import math
import re

import torch

from .predictors import Predictor
from .renaming import Weights, take

NET, HEAD = 'detector.net.', 'relation_head.'
RELATION = r'roi_heads\.relation\.'
UNION = RELATION + r'union_feature_extractor\.'
PREDICTOR = 'roi_heads.relation.predictor.'
DETECTOR = (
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
    # Anchors follow from the config.
    (r'rpn\.anchor_generator\.|roi_heads\.attribute\.', None),
)
FEATURES = (
    (RELATION + r'box_feature_extractor\.fc6', 'features.box_layers.1'),
    (RELATION + r'box_feature_extractor\.fc7', 'features.box_layers.3'),
    (UNION + r'feature_extractor\.fc6', 'features.union_layers.1'),
    (UNION + r'feature_extractor\.fc7', 'features.union_layers.3'),
    (UNION + r'feature_extractor\.pooler\.reduce_channel\.0', 'features.merge'),
    (UNION + 'rect_conv', 'features.masks'),
)
BY_CLASS = re.compile(r'\.(fc_cls|classify(_objects)?|words)\.|^relation_head\.visual\.')
BATCH_NORM_EPS = 1e-5


def convert(weights: Weights, predictor: Predictor | None) -> tuple[Weights, list[str]]:
    """Return the weights under our names, and the names of those that have no place here.

    Without a ``predictor``, only the detector is converted. Raises ``KeyError`` with the name of
    a tensor that the predictor should have.
    """
    left = dict(weights)
    ours = take(left, DETECTOR)
    if predictor is None or predictor.convert is None:
        take(left, [(RELATION, None)])
    else:
        ours |= take(left, FEATURES)
        theirs = take(left, [(re.escape(PREDICTOR), '')])
        ours |= {HEAD + key: value for key, value in predictor.convert(theirs).items()}
        ours |= take(theirs, [(r'freq_bias\.obj_baseline\.weight', 'frequency_bias.table')])
        left |= {PREDICTOR + key: value for key, value in theirs.items()}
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
    return ours, sorted(left)
