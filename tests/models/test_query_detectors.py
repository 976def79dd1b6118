"""The adapters for DETR-like networks, on narrow ones."""

import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from mmsgg.apis import run_training
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.detectors import AdaptedDetr, QueryDetector, TwoStageDetector
from mmsgg.models.detectors.query import assign_queries
from mmsgg.structures import Vocabulary
from mmsgg.utils import InputError

from ..helpers import tiny_config, vocabulary

LAYER = dict(ffn_cfg=dict(feedforward_channels=16))
SMALL = dict(
    num_queries=6,
    backbone=dict(depth=18, base_channels=4),
    neck=dict(in_channels=[32]),
    encoder=dict(num_layers=1, layer_cfg=LAYER),
    decoder=dict(num_layers=2, layer_cfg=LAYER),
)
DETR = dict(SMALL, base='detr/detr_r50_8xb2-150e_coco.py')
CONDITIONAL = dict(SMALL, base='conditional_detr/conditional-detr_r50_8xb2-50e_coco.py')
HUB_NAMES = [
    ('^backbone', 'model.backbone.conv_encoder.model'),
    (r'^neck.*conv', 'model.input_projection'),
    ('^query_embedding', 'model.query_position_embeddings'),
    ('decoder.post_norm', 'decoder.layernorm'),
    (r'(encoder.*)norms.1|(decoder.*)norms.2', r'\1\2final_layer_norm'),
    ('norms.1', 'encoder_attn_layer_norm'),
    ('norms.0', 'self_attn_layer_norm'),
    ('cross_attn.attn', 'encoder_attn'),
    ('self_attn.attn', 'self_attn'),
    ('bbox_head.reg_ffn.layers.(.)(.0)?', r'bbox_predictor.layers.\1'),
    ('ffn.layers.0.0', 'fc1'),
    ('ffn.layers.1', 'fc2'),
    ('bbox_head.fc_reg', 'bbox_predictor.layers.2'),
    ('bbox_head.fc_cls', 'class_labels_classifier'),
    ('^(en|de)coder', r'model.\1coder'),
]
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8))
NO_BOXES = np.empty((0, 4), np.float32)


@pytest.fixture(scope='module')
def source(tmp_path_factory):
    """A DETR for the classes c0, Cup and c2, and a folder with it in the hub's layout."""
    folder, weights = tmp_path_factory.mktemp('detr'), {}
    whole = QueryDetector(vocabulary(), 'sgdet', DETR, [64, 128]).eval()
    for key, value in whole.net.state_dict().items():
        for pattern, replacement in HUB_NAMES:
            key = re.sub(pattern, replacement, key)
        if 'in_proj_' in key:
            names = (key.replace('in_proj_', f'{role}_proj.') for role in 'qkv')
            weights |= zip(names, value.chunk(3), strict=True)
        else:
            weights[key] = value
    save_file({k: v.contiguous().clone() for k, v in weights.items()}, folder / 'model.safetensors')
    (folder / 'config.json').write_text(json.dumps({'id2label': {0: 'c0', 1: 'Cup', 2: 'c2'}}))
    return whole, str(folder)


@torch.no_grad()
def test_the_split_detr_starts_as_the_whole_one(source):
    names = Vocabulary(('c2', 'c0', 'cup'), (), (), ())
    adapted = AdaptedDetr(names, 'sgdet', DETR, [64, 128], source=source[1]).eval()
    adapted.init_for_training()
    inputs = adapted.prepare(IMAGE, NO_BOXES)
    expected = source[0](**inputs)
    expected['logits'] = expected['logits'][:, [2, 0, 1, 3]]
    ours = adapted(**adapted.trunk(**inputs), boxes=inputs['boxes'])
    for key in ('objects', 'logits', 'detections'):
        torch.testing.assert_close(ours[key], expected[key], atol=1e-4, rtol=1e-4)

    memories = torch.randn(2, 3, 256), torch.randn(4, 2, 256)
    together = adapted._decode(memories)['hidden_states']
    alone = torch.cat([adapted._decode([one])['hidden_states'] for one in memories], dim=1)
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ('task', 'precision'), [('sgdet', 'OptimWrapper'), ('sgcls', 'BFloat16OptimWrapper')]
)
def test_adapting_trains_the_decoder_alone(source, sample_root, tmp_path, task, precision):
    options = {
        'detector': dict(net=DETR, source=source[1], image_size=[64, 128]),
        'train_cfg.max_iters': 2,
        'optim_wrapper.type': precision,
    }
    cfg = tiny_config(sample_root, tmp_path, options, task=task, detector='detr')
    run_training(cfg)
    weights = Checkpoint.read(tmp_path / 'model.safetensors').weights
    for key, start in source[0].net.state_dict().items():
        if key.startswith(('backbone', 'neck', 'encoder')) or key.endswith('ffn.layers.1.weight'):
            changed = key.startswith(('decoder', 'bbox_head'))
            assert torch.equal(weights[f'detector.net.{key}'], start) != changed, key


def test_a_detr_with_sigmoid_scores_trains_from_pixels(sample_root, tmp_path):
    detector = dict(_delete_=True, type='QueryDetector', net=CONDITIONAL, image_size=[64, 128])
    options = {'detector': detector, 'train_cfg.max_iters': 2}
    run_training(tiny_config(sample_root, tmp_path, options, task='sgdet', detector='detr'))
    weights = Checkpoint.read(tmp_path / 'detector/best.safetensors').weights
    assert len(weights['detector.net.bbox_head.fc_cls.bias']) == len(
        Checkpoint.read(tmp_path / 'model.safetensors').vocabulary.classes
    )
    state = Checkpoint.read(tmp_path / 'detector/latest.safetensors').training['optimizer']['state']
    assert sum(bool(one['exp_avg'].any()) for one in state.values()) > 0.8 * len(state)


def test_queries_are_assigned_one_to_one():
    found = torch.tensor([[0.8, 0.5, 0.2, 0.2], [0.3, 0.5, 0.2, 0.2]])
    given = torch.tensor([[0.45, 0.5, 0.2, 0.2], [0.3, 0.5, 0.2, 0.2], [0.28, 0.5, 0, 0]])
    assert assign_queries(found, given[:2]).tolist() == [0, 1]
    assert assign_queries(found, given).tolist() == [0, 1, 1]
    assert assign_queries(found, given[:0]).tolist() == []


@pytest.mark.parametrize(
    ('size', 'expected'), [((70, 50), (89, 64)), ((10, 90), (14, 126)), ((5000, 3), (128, 1))]
)
def test_resizing_keeps_the_shape_within_both_limits(source, size, expected):
    assert source[0].prepare(Image.new('RGB', size), NO_BOXES)['image'].shape[1::-1] == expected


def test_a_network_of_the_wrong_kind_or_from_elsewhere_is_refused():
    with pytest.raises(InputError, match='needs an RPN'):
        TwoStageDetector(vocabulary(), 'sgdet', DETR, [64, 128])
    with pytest.raises(InputError, match='mmdet has no config'):
        QueryDetector(vocabulary(), 'sgdet', dict(base='../../version.py'), [64, 128])
