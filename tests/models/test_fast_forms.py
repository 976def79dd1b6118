"""What only saves time gives the results of the plain form."""

import pytest
import torch
from torch import nn

from mmsgg.apis import SceneGraphInferencer
from mmsgg.config import build_dataset
from mmsgg.models.detectors.backbones import TorchvisionResNet
from mmsgg.models.detectors.folding import Folded
from mmsgg.models.layers import messages
from mmsgg.models.ops import linear

from ..helpers import DEVICES, HEADS, batch_of, build_model
from .test_model import odd_graphs


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason='no oneDNN')
@pytest.mark.parametrize('head', HEADS)
def test_onednn_and_small_chunks_change_neither_losses_nor_gradients(head, monkeypatch):
    model, batch, results = (
        build_model('sgcls', config=HEADS[head]).eval(),
        batch_of(odd_graphs()),
        [],
    )
    monkeypatch.setattr(linear, 'MIN_TRAINED_WORK', 1)
    for fast in (False, True):
        monkeypatch.setattr(linear, 'WIDE_CPU', fast)
        monkeypatch.setattr(messages, 'CACHED_VALUES', 2000 if fast else 2**30)
        torch.manual_seed(0)
        model.zero_grad()
        (loss := sum(model.loss_by_batch(batch).values())).backward()
        results.append([loss, *(w.grad for w in model.parameters() if w.grad is not None)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def resnext():
    from mmdet.models.backbones import ResNeXt

    return ResNeXt(
        depth=50,
        groups=8,
        base_width=4,
        base_channels=32,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(0, 1),
    )


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('make', [lambda: TorchvisionResNet('resnet18', ''), resnext])
def test_a_folded_resnet_follows_its_weights(make, device):
    network, folded = make().to(device).requires_grad_(False), Folded()
    network.eval()
    pixels, tolerance = torch.randn(2, 3, 40, 33, device=device), 1e-4 if device == 'cpu' else 5e-2
    for _ in range(2):
        for norm in (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.uniform_(0.5, 1)
        torch.testing.assert_close(
            folded(network, pixels), network(pixels), atol=tolerance, rtol=tolerance
        )
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.copy.modules())
    assert folded(network.requires_grad_(), pixels)[0].requires_grad


def test_bfloat16_predicts_nearly_the_same(detected):
    path = build_dataset(detected[0]).root / 'test/1.png'
    exact, rough = (
        SceneGraphInferencer(detected[0].work_dir, amp=amp)(path)[0] for amp in (False, True)
    )
    assert exact['triplets'][0] == rough['triplets'][0]
    assert 0 < abs(exact['relations'][0][3] - rough['relations'][0][3]) < 0.05
