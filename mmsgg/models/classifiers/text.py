"""A classifier for any predicates, whose weights come from their names."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS

from ..spec import HeadSpec
from .base import Classifier


@MODELS.register_module()
class TextClassifier(Classifier):
    """Maps each predicate's sentence vector to its row of weights and its bias.

    Args:
        noise: The deviation of the noise on those vectors in training. Names with similar meanings
            then get similar rows, also names that were never trained.
    """

    def __init__(self, in_features: int, spec: HeadSpec, noise: float = 0.3) -> None:
        super().__init__()
        self.in_features, self.noise = in_features, noise
        self.names = spec.name_vectors('predicates')
        self.rows = nn.Linear(spec.word_dim, in_features + 1)
        self.background = nn.Parameter(torch.zeros(1, in_features + 1))

    def forward(self, features: Tensor) -> Tensor:
        """Return the (m, P + 1) logits of (m, in_features) features."""
        vectors = self.names()
        if self.training:
            vectors = vectors + self.noise * torch.randn_like(vectors)
        rows = torch.cat([self.rows(vectors) * self.in_features**-0.5, self.background])
        return F.linear(features, rows[:, :-1], rows[:, -1])
