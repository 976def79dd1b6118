from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..ops.linear import linear


def pair_linear(layer: nn.Linear, subjects: Tensor, objects: Tensor) -> Callable[[Tensor], Tensor]:
    """Return the function from (m, 2) pairs to ``layer([subjects[s], objects[o]])``.

    The layer is linear, so each half of it is applied once per object instead of once per pair.
    """
    weights = layer.weight.chunk(2, dim=1)
    first, second = linear(subjects, weights[0], layer.bias), linear(objects, weights[1])
    return lambda pairs: first.index_select(0, pairs[:, 0]) + second.index_select(0, pairs[:, 1])


def join_roles(halves: Tensor, pairs: Tensor) -> Tensor:
    """From (n, 2H) rows to (m, 2H): the subject's first half and the object's second."""
    ends = zip(halves.chunk(2, dim=1), pairs.unbind(1), strict=True)
    return torch.cat([half.index_select(0, rows) for half, rows in ends], dim=1)
