"""The importer, on a narrow x101 whose weights are laid out as maskrcnn-benchmark saves them."""

import logging
import os
import re

import numpy as np
import pytest
import torch

from mmsgg.apis import import_checkpoint, run_test
from mmsgg.config import build_dataset, model_config
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.importers import read_weights
from mmsgg.registry import MODELS, TASK_UTILS
from mmsgg.utils import InputError

from ..helpers import ROOT, tiny_config

NARROW = {
    'detector.net.backbone': dict(depth=50, base_channels=8, groups=2, base_width=2),
    'detector.net.neck': dict(in_channels=[32, 64, 128, 256], out_channels=8),
    'detector.net.rpn_head': dict(in_channels=8, feat_channels=8),
    'detector.net.roi_head.bbox_roi_extractor.out_channels': 8,
    'detector.net.roi_head.bbox_head': dict(in_channels=8, fc_out_channels=16),
    'detector.image_size': [60, 100],
    'detector.max_detections': 5,
    'features.dim': 16,
    'model.relation_head.hidden_dim': 8,
    'dataset.images': [6, 2, 2],
}
BOX, UNION = 'roi_heads.box', 'roi_heads.relation.union_feature_extractor'
PREDICTOR = 'roi_heads.relation.predictor'
CONTEXT = f'{PREDICTOR}.context_layer'
THEIR_NAMES = {
    r'detector.net.backbone.(conv1|bn1)': r'backbone.body.stem.\1',
    r'detector.net.backbone': 'backbone.body',
    r'detector.net.neck.lateral_convs.(.).conv': lambda m: f'backbone.fpn.fpn_inner{int(m[1]) + 1}',
    r'detector.net.neck.fpn_convs.(.).conv': lambda m: f'backbone.fpn.fpn_layer{int(m[1]) + 1}',
    r'detector.net.rpn_head.rpn_conv': 'rpn.head.conv',
    r'detector.net.rpn_head.rpn_cls': 'rpn.head.cls_logits',
    r'detector.net.rpn_head.rpn_reg': 'rpn.head.bbox_pred',
    r'detector.*shared_fcs.(.)': lambda m: f'{BOX}.feature_extractor.fc{int(m[1]) + 6}',
    r'detector.*fc_cls': f'{BOX}.predictor.cls_score',
    r'detector.*fc_reg': f'{BOX}.predictor.bbox_pred',
    r'features.box_layers.(.)': lambda m: (
        f'roi_heads.relation.box_feature_extractor.fc{int(m[1]) // 2 + 6}'
    ),
    r'features.union_layers.(.)': lambda m: f'{UNION}.feature_extractor.fc{int(m[1]) // 2 + 6}',
    r'features.merge': f'{UNION}.feature_extractor.pooler.reduce_channel.0',
    r'features.masks': f'{UNION}.rect_conv',
    r'relation_head.object_input.words': f'{CONTEXT}.obj_embed1',
    r'relation_head.object_input.position': f'{CONTEXT}.pos_embed',
    r'relation_head.words': f'{CONTEXT}.obj_embed2',
    r'relation_head.(obj|edge).*_context.lstm': rf'{CONTEXT}.\1_ctx_rnn',
    r'relation_head.(obj|edge).*_context.output': rf'{CONTEXT}.lin_\1_h',
    r'relation_head.decoder.words': f'{CONTEXT}.decoder_rnn.obj_embed',
    r'relation_head.decoder.project': f'{CONTEXT}.decoder_rnn.input_linearity',
    r'relation_head.decoder.cell.recurrent': f'{CONTEXT}.decoder_rnn.state_linearity',
    r'relation_head.decoder.classify': f'{CONTEXT}.decoder_rnn.out_obj',
    r'relation_head.roles': f'{PREDICTOR}.post_emb',
    r'relation_head.join': f'{PREDICTOR}.post_cat',
    r'relation_head.classify': f'{PREDICTOR}.rel_compress',
    r'frequency_bias.table': f'{PREDICTOR}.freq_bias.obj_baseline.weight',
}


def narrow_config(root, work_dir, task):
    config = ROOT / 'configs/baselines/imported_motif_vg.py'
    return tiny_config(root, work_dir, NARROW, config, task=task, detector=None)


def their_layout(ours):
    """Background goes first, and the decoder's start and word projection join their tables."""
    theirs, decoder = {}, 'relation_head.decoder'
    for key, value in ours.items():
        if key.endswith(('.start', 'project_word.weight')) or re.match('detector.*tracked', key):
            continue
        if re.search(r'fc_cls|classify|words', key):
            value = torch.cat([value[-1:], value[:-1]])
        if key == f'{decoder}.words.weight':
            value = torch.cat([ours[f'{decoder}.start'], value])
        elif key == f'{decoder}.project.weight':
            value = torch.cat([value, ours[f'{decoder}.project_word.weight']], 1)
        elif 'fc_reg' in key:
            value = torch.cat([torch.ones_like(value[:4]), value])
        elif re.match('detector.*running_var', key):
            value = value + 1e-5
        elif 'table' in key:
            table = torch.zeros(9, 9, 10)
            table[1:, 1:] = torch.cat([value[:, -1:], value[:, :-1]], 1).view(8, 8, 10)
            value = table.view(81, 10)
        pattern = next(pattern for pattern in THEIR_NAMES if re.match(pattern, key))
        theirs['module.' + re.sub(f'^{pattern}', THEIR_NAMES[pattern], key)] = value
    return theirs


@pytest.fixture(scope='module')
def saved(sample_root, tmp_path_factory):
    """Our weights, and the file of a run there that has the same."""
    path = tmp_path_factory.mktemp('foreign') / 'model_final.pth'
    cfg = narrow_config(sample_root, '', 'sgdet')
    dataset = build_dataset(cfg)
    supplied = dict(vocabulary=dataset.split('train').vocabulary, statistics=dataset.statistics)
    ours = MODELS.build(model_config(cfg), default_args=supplied).state_dict()
    scheduler = {'logger': logging.getLogger('trainer'), 'best': np.float64(0.5)}
    theirs = their_layout(ours) | {f'module.{CONTEXT}.untreated_obj_feat': torch.ones(3)}
    content = {'model': theirs, 'scheduler': scheduler, 'iteration': 9}
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return ours, path


@pytest.mark.parametrize('task', ['predcls', 'sgcls', 'sgdet'])
def test_a_motif_is_imported_and_tested(saved, sample_root, tmp_path, task):
    cfg, out = narrow_config(sample_root, tmp_path, task), tmp_path / 'motif.safetensors'
    assert import_checkpoint(cfg, saved[1], out)
    expected = {k: v for k, v in saved[0].items() if task != 'predcls' or 'decoder' not in k}
    torch.testing.assert_close(Checkpoint.read(out).weights, expected, atol=1e-6, rtol=0)
    assert ('mAP' in run_test(cfg, out)) == (task == 'sgdet')
    with pytest.raises(InputError, match='exists already'):
        import_checkpoint(cfg, saved[1], out)


def test_detectors_of_both_code_bases_are_imported(saved, sample_root, tmp_path):
    detector = {key: value for key, value in saved[0].items() if key.startswith('detector.')}
    state = {key.removeprefix('detector.net.'): value for key, value in detector.items()}
    for name, content in (('a', {'model': their_layout(detector)}), ('b', {'state_dict': state})):
        torch.save(content, tmp_path / f'{name}.pth')
        cfg = narrow_config(sample_root, tmp_path, 'sgcls')
        out = tmp_path / f'{name}.safetensors'
        assert not import_checkpoint(cfg, tmp_path / f'{name}.pth', out)
        torch.testing.assert_close(Checkpoint.read(out).weights, detector)


def test_another_model_is_refused(saved, sample_root, tmp_path):
    cfg = narrow_config(sample_root, tmp_path, 'sgcls')
    cfg.model.relation_head.joint_dim = 4
    with pytest.raises(InputError, match=r'missing from it, such as relation_head\.reduce'):
        import_checkpoint(cfg, saved[1], tmp_path / 'out.safetensors')
    with pytest.raises(InputError, match=r'must end in \.safetensors'):
        import_checkpoint(cfg, saved[1], tmp_path / 'out')


def test_no_code_in_a_file_runs(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / 'made'),)

    torch.save({'model': {}, 'extra': MakesAFolder()}, tmp_path / 'a.pth')
    with pytest.raises(InputError, match='could execute code'):
        read_weights(tmp_path / 'a.pth')
    weights = {'a': torch.arange(12.0).view(3, 4).T[1:], 'b': torch.nn.Parameter(torch.ones(0))}
    old = {'model': weights, 'extra': MakesAFolder()}
    torch.save(old, tmp_path / 'old.pth', _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_weights(tmp_path / 'old.pth'), weights)
    assert not (tmp_path / 'made').exists()
    (tmp_path / 'old.pth').write_bytes((tmp_path / 'old.pth').read_bytes()[:-9])
    with pytest.raises(InputError, match='not a whole torch checkpoint'):
        read_weights(tmp_path / 'old.pth')
    (tmp_path / 'a.pth').write_bytes((tmp_path / 'a.pth').read_bytes()[:200])
    with pytest.raises(InputError, match='not a whole torch checkpoint'):
        read_weights(tmp_path / 'a.pth')


def test_anchors_and_boxes_count_pixels_inclusively(saved):
    anchors = dict(type='InclusiveAnchors', strides=[16], ratios=[0.5, 1, 2], scales=[8])
    # The first three of Faster R-CNN's nine well-known anchors, counted from 0.
    expected = [[-84, -40, 99, 55], [-56, -56, 71, 71], [-36, -80, 51, 95]]
    assert TASK_UTILS.build(anchors).base_anchors[0].tolist() == expected
    coder, box = (
        TASK_UTILS.build(dict(type='InclusiveBoxCoder')),
        torch.tensor([[10.0, 10, 19, 29]]),
    )
    deltas = torch.tensor([[0.5, 0, np.log(2), 0]]).float()
    assert coder.decode(box, deltas)[0].tolist() == pytest.approx([10, 10, 29, 29])
    assert coder.decode(box, deltas, (25, 99))[0].tolist() == pytest.approx([10, 10, 29, 24])
    torch.testing.assert_close(coder.encode(box, coder.decode(box, deltas)), deltas)
