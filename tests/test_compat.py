import os

import numpy as np
import pytest
import torch
from PIL import Image

from mmsgg.models.detectors import CropDetector

from .helpers import python


def test_an_mmdet_backbone_plugs_in():
    backbone = dict(type='mmdet.ResNet', depth=18, out_indices=(2, 3))
    detector = CropDetector(
        backbone, [256, 512], crop_size=32, image_size=64, map_channels=8
    ).eval()
    outputs = detector(**detector.prepare(Image.new('RGB', (9, 9)), np.float32([[0, 0, 5, 5]])))
    assert outputs['objects'].shape == (1, 768)


def test_nms():
    from mmcv.ops import nms

    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]]), torch.tensor([0.2, 0.9])
    # Their IoU is 1/3, and 1/2 when pixels count inclusively.
    assert nms(boxes, scores, 0.4)[1].tolist() == [1, 0]
    assert nms(boxes, scores, 0.4, offset=1)[1].tolist() == [1]


def test_roi_align_and_its_gradient():
    from mmcv.ops import roi_align

    maps = torch.arange(16.0).view(1, 1, 4, 4).requires_grad_()
    pooled = roi_align(maps, torch.tensor([[0.0, 0, 0, 2, 2]]), 1)
    pooled.sum().backward()
    assert pooled.item() == 2.5
    assert maps.grad[0, 0, :2, :2].tolist() == [[0.25, 0.25], [0.25, 0.25]]
    assert maps.grad.sum() == 1


def test_focal_loss_and_its_gradient():
    from mmcv.ops import sigmoid_focal_loss
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    logits, labels = torch.randn(4, 3, requires_grad=True), torch.tensor([0, 2, 3, 1])
    ours = sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, 'sum')
    plain = py_sigmoid_focal_loss(logits, torch.eye(4)[labels, :3], reduction='sum')
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, plain)))


def test_other_operators_are_refused():
    from mmcv import _ext, ops

    if hasattr(_ext, '__file__'):
        pytest.skip('mmcv is compiled')
    with pytest.raises(NotImplementedError, match='softnms needs a compiled mmcv'):
        ops.soft_nms(torch.zeros(1, 4), torch.ones(1))


def test_mmpretrain_imports_beside_transformers_5(tmp_path):
    (tmp_path / 'transformers-5.0.0.dist-info').mkdir()
    (tmp_path / 'transformers-5.0.0.dist-info/METADATA').write_text(
        'Name: transformers\nVersion: 5.0.0'
    )
    code = 'import mmsgg, mmpretrain.models as m; print(m.multimodal.WITH_MULTIMODAL)'
    result = python('-c', code, env=os.environ | {'PYTHONPATH': str(tmp_path)})
    assert result.stdout.strip() == 'False', result.stderr
