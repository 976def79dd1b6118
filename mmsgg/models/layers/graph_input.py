from collections.abc import Callable

import torch
from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..features import Features
from ..features.geometry import PAIR_CODE_DIM, pair_code
from ..task_modules.pairs import in_chunks
from .object_input import ObjectInput
from .pair_linear import join_roles
from .word_table import WordTable


class GraphInput(nn.Module):
    """Computes the initial features of objects and pairs, for message-passing heads."""

    #: The width of :meth:`code`.
    code_dim = PAIR_CODE_DIM

    def __init__(
        self, objects: ObjectInput, pair_dim: int, hidden_dim: int, output_dim: int, dropout: float
    ) -> None:
        super().__init__()
        self.object_input = objects
        self.words = WordTable(objects.num_classes, objects.word_dim)
        self.summary = nn.Linear(objects.dim, hidden_dim)
        self.dropout = nn.Dropout(dropout)
        width = objects.word_dim + objects.object_dim + hidden_dim
        self.objects = nn.Sequential(nn.Linear(width, output_dim), nn.ReLU())
        self.roles = nn.Linear(width, 2 * hidden_dim)
        self.geometry = nn.Sequential(
            nn.Linear(self.code_dim, hidden_dim),
            nn.ReLU(),
            nn.Linear(hidden_dim, 2 * hidden_dim),
            nn.ReLU(),
        )
        self.pairs = nn.Sequential(nn.Linear(2 * hidden_dim, output_dim), nn.ReLU())
        self.visual = nn.Linear(pair_dim, output_dim)

    def code(self, batch: Batch, pairs: Tensor) -> Tensor:
        """Return the (m, code_dim) geometry of (m, 2) pairs."""
        return pair_code(*batch.unit_boxes[pairs].unbind(1))

    def forward(
        self, batch: Batch, features: Features, pairs: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (n, output_dim) object and (m, output_dim) pair features, given (n,) labels."""
        objects, of_pairs = self.by_chunk(batch, features, labels)
        return objects, torch.cat([of_pairs(chunk) for chunk in in_chunks(pairs)])

    def by_chunk(
        self, batch: Batch, features: Features, labels: Tensor
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Like ``forward``, with a function of any (k, 2) pairs in place of all pairs' features."""
        summary = self.summary(self.object_input(batch, features))
        joined = self.dropout(torch.cat([self.words(labels), features.objects, summary], dim=1))
        roles = self.roles(joined)

        def of_pairs(pairs: Tensor) -> Tensor:
            geometry = self.geometry(self.code(batch, pairs))
            visual = self.visual(features.of_pairs(pairs))
            return self.pairs(join_roles(roles, pairs) * geometry) + visual

        return self.objects(joined), of_pairs
