from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from .pair_linear import pair_linear

ENCODER_DIM = 2048


class RelationEncoder(nn.Module):
    """SePiR's MLP from the features of a subject and an object to their relational feature.

    Inputs and outputs are normalised row by row, so it keeps no statistics that could drift.
    """

    def __init__(self, object_dim: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.first = nn.Linear(2 * object_dim, dim)
        self.rest = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Linear(dim, dim),
            nn.ReLU(inplace=True),
            nn.Linear(dim, dim),
            nn.LayerNorm(dim, elementwise_affine=False),
        )

    def forward(self, ends: Tensor) -> Tensor:
        """Encode (m, 2, object_dim) subject and object features as (m, dim) relation features."""
        return self.rest(self.first(F.layer_norm(ends, ends.shape[2:]).flatten(1)))

    def among(self, objects: Tensor) -> Callable[[Tensor], Tensor]:
        """Return a function that encodes (m, 2) index pairs of the (n, object_dim) ``objects``."""
        objects = F.layer_norm(objects, objects.shape[1:])
        first = pair_linear(self.first, objects, objects)
        return lambda pairs: self.rest(first(pairs))
