"""Large float32 matrix products on the CPU, through oneDNN.

torch gives them to MKL, which runs at half the speed on AMD's processors with AVX-512.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDE_CPU = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == 'AVX512'
)
# Multiply-adds from which oneDNN saves more than its copies cost: without and with gradients.
MIN_WORK, MIN_TRAINED_WORK = 2**24, 2**28
# It compiles and keeps a kernel for each shape. Below this, padding to fewer shapes costs less.
PADDED_WORK = 2**30


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute ``F.linear``, through oneDNN for large float32 products on a CPU with AVX-512."""
    if (
        not (WIDE_CPU and rows.is_cpu and rows.dtype == weight.dtype == torch.float32)
        or torch.is_autocast_enabled('cpu')
        or torch.compiler.is_compiling()
        or (work := rows.numel() * len(weight))
        < (MIN_TRAINED_WORK if torch.is_grad_enabled() else MIN_WORK)
    ):
        return F.linear(rows, weight, bias)
    flat = rows.reshape(-1, rows.size(-1))
    count = len(flat)
    if work < PADDED_WORK and (extra := -count % 2 ** max(count.bit_length() - 5, 0)):
        flat = F.pad(flat, (0, 0, 0, extra))
    product = F.linear(flat.contiguous().to_mkldnn(), weight.contiguous(), bias).to_dense()
    return product[:count].view(*rows.shape[:-1], -1)


class Linear(nn.Linear):
    """An ``nn.Linear`` that is faster for large inputs on a CPU with AVX-512."""

    def forward(self, input: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features) with :func:`linear`."""
        return linear(input, self.weight, self.bias)


def use_fast_linear(model: nn.Module) -> None:
    """Replace every plain linear layer of ``model`` by a :class:`Linear` with the same weights."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                fast = Linear(layer.in_features, layer.out_features, device='meta')
                vars(fast).update(vars(layer))  # its weights, hooks and mode
                setattr(parent, name, fast)
