"""A frozen ResNet with its batch norms folded into its convolutions."""

import copy
import sys
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# mmdet's networks that can be folded, by module. Subclasses may order their layers otherwise.
MMDET_RESNETS = {
    'mmdet.models.backbones.resnet': 'ResNet',
    'mmdet.models.backbones.resnext': 'ResNeXt',
}
# The CPU's kernels fill a vector with one group's channels, so narrower groups run no faster.
MIN_GROUP_WIDTH = 16


class Folded:
    """Runs a frozen ResNet through a folded copy, and any other backbone as it is.

    This is no module, so checkpoints hold the original alone. The copy follows its weights.
    """

    def __init__(self) -> None:
        self.key: Any = None

    def __call__(self, network: nn.Module, pixels: Tensor) -> Any:
        tensors = [*network.parameters(), *network.buffers()]
        if not can_fold(network) or network.training or any(t.requires_grad for t in tensors):
            return network(pixels)
        device = pixels.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        if (key := (dtype, pixels.device, [tensor._version for tensor in tensors])) != self.key:
            self.key, self.copy = key, fold(network, dtype)
        return self.copy(pixels)


def can_fold(network: nn.Module) -> bool:
    """Tell whether each batch norm is defined right after the convolution that it alone reads.

    A backbone of one's own says so with ``foldable = True``.
    """
    known = (getattr(sys.modules.get(module), name, None) for module, name in MMDET_RESNETS.items())
    return getattr(network, 'foldable', False) or type(network) in known


def fastest_layout(pixels: Tensor) -> Tensor:
    """Return (B, C, H, W) pixels channels-last in memory, unless the CPU is to train on them.

    With AVX2, oneDNN corrupts the heap in the gradient of a strided channels-last convolution.
    """
    unsafe = pixels.is_cpu and torch.is_grad_enabled()
    return pixels.contiguous(
        memory_format=torch.contiguous_format if unsafe else torch.channels_last
    )


def fold(network: nn.Module, dtype: torch.dtype | None) -> nn.Module:
    """Return a channels-last copy in ``dtype``, with batch norms fused into the convolutions."""
    # The copy shares each weight until it replaces it, which keeps the peak of memory low.
    folded = copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})
    for parent in list(folded.modules()):
        for (name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                fused = _widened(fuse_conv_bn_eval(conv, norm)).to(dtype=dtype)
                setattr(parent, name, fused.to(memory_format=torch.channels_last))
                setattr(parent, norm_name, nn.Identity())
    return folded


def _widened(conv: nn.Conv2d) -> nn.Conv2d:
    """Join narrow groups, with zero weights between them."""
    joined = MIN_GROUP_WIDTH // conv.weight.size(1)
    if joined > 1 and conv.groups % joined == 0:
        blocks = conv.weight.unflatten(0, (conv.groups // joined, joined, -1))
        diagonal = torch.eye(joined, device=blocks.device)
        weight = torch.einsum('gjoihw,jk->gjokihw', blocks, diagonal).flatten(3, 4).flatten(0, 2)
        conv.weight, conv.groups = nn.Parameter(weight, False), conv.groups // joined
    return conv
