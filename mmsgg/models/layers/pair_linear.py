from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F


def pair_linear(layer: nn.Linear, subjects: Tensor, objects: Tensor) -> Callable[[Tensor], Tensor]:
    """Return the function from (m, 2) pairs to ``layer([subjects[s], objects[o]])``.

    The layer is linear, so each half of it is applied once per object instead of once per pair.
    """
    weights = layer.weight.chunk(2, dim=1)
    first, second = F.linear(subjects, weights[0], layer.bias), F.linear(objects, weights[1])
    return lambda pairs: first.index_select(0, pairs[:, 0]) + second.index_select(0, pairs[:, 1])
