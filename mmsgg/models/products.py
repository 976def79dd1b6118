"""Large float32 matrix products on the CPU, through oneDNN.

torch gives them to MKL, which runs at half the speed on AMD's processors with AVX-512.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDE_CPU = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == 'AVX512'
)
# Multiply-adds below which oneDNN's set-up for each new shape costs more than it saves.
MIN_WORK = 2**24


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Like ``F.linear``."""
    if (
        WIDE_CPU
        and rows.is_cpu
        and rows.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled('cpu')
        and not torch.compiler.is_compiling()
        and rows.numel() * len(weight) >= MIN_WORK
    ):
        flat = F.linear(
            rows.reshape(-1, rows.size(-1)).contiguous().to_mkldnn(), weight.contiguous(), bias
        ).to_dense()
        return flat if rows.dim() == 2 else flat.view(*rows.shape[:-1], -1)
    return F.linear(rows, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def use_fast_products(model: nn.Module) -> None:
    """Make every plain linear layer of ``model`` use :func:`linear`."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
