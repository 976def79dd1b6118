"""Gidaris and Komodakis, "Dynamic Few-Shot Visual Learning without Forgetting" (CVPR 2018)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS

from ..background import with_background
from ..spec import HeadSpec
from .base import Classifier


@MODELS.register_module()
class CosineClassifier(Classifier):
    """Logits as cosines with a learned prototype for each predicate, times a learned scale.

    A frequent predicate cannot win by the length of its weights, as it does in a linear layer.

    Args:
        scale: The initial value of that scale.
    """

    def __init__(self, in_features: int, spec: HeadSpec, scale: float = 10.0) -> None:
        super().__init__()
        self.in_features, rows = in_features, with_background(spec.num_predicates)
        self.prototypes = nn.Parameter(torch.randn(rows, in_features) / in_features**0.5)
        self.log_scale = nn.Parameter(torch.tensor(math.log(scale)))

    def forward(self, features: Tensor) -> Tensor:
        """Return the (m, P + 1) scaled cosines of (m, in_features) features and the prototypes."""
        return scaled_cosines(features, self.prototypes, self.log_scale)


def scaled_cosines(rows: Tensor, prototypes: Tensor, log_scale: Tensor) -> Tensor:
    """From (m, d) rows and (k, d) prototypes, return their (m, k) cosines times the scale."""
    products = rows @ (F.normalize(prototypes) * log_scale.exp()).T
    return products / torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp(min=1e-6)
