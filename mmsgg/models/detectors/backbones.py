"""Backbones for :class:`CropDetector`: normalised RGB in, a tuple of (B, C, h, w) maps out."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.utils.hub import model_file


@MODELS.register_module()
class TorchvisionResNet(nn.Module):
    """A torchvision ResNet as a backbone, which loads seconds faster than mmdet's.

    Args:
        arch: The name of a torchvision model, such as 'resnet50'.
        source: A Hugging Face model, or a folder, whose model.safetensors has torchvision's keys.
    """

    foldable = True

    def __init__(self, arch: str, source: str) -> None:
        from torchvision.models import get_model

        super().__init__()
        self.source = source
        self.net = get_model(arch)
        del self.net.fc

    def init_weights(self) -> None:
        """Load the pretrained weights of ``source``, without the classification layer."""
        weights = load_file(model_file(self.source, 'model.safetensors'))
        self.net.load_state_dict({k: v for k, v in weights.items() if not k.startswith('fc.')})

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        """Return the last two stages' maps, at strides 16 and 32, for (B, 3, H, W) images."""
        net = self.net
        x = net.maxpool(net.relu(net.bn1(net.conv1(x))))
        x = net.layer3(net.layer2(net.layer1(x)))
        return x, net.layer4(x)


@MODELS.register_module()
class TinyBackbone(nn.Module):
    """Two randomly initialised convolutions, to stride 4: enough for colours and edges."""

    # There is no pretraining to keep.
    lr_mult = 1.0

    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, channels, 3, stride=2, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, stride=2, padding=1)

    @torch.no_grad()
    def init_weights(self) -> None:
        """Draw He-normal weights from a fixed seed, so that they are the same in every run."""
        generator = torch.Generator().manual_seed(0)
        for layer in (self.first, self.second):
            noise = torch.randn(layer.weight.shape, generator=generator)
            layer.weight.copy_(noise * (2 / noise[0].numel()) ** 0.5)
        for bias in (self.first.bias, self.second.bias):
            assert bias is not None
            bias.copy_(torch.linspace(-1, 1, len(bias)))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        """Return a tuple of one (B, channels, H / 4, W / 4) map for (B, 3, H, W) images."""
        return (F.relu(self.second(F.relu(self.first(x)))),)
