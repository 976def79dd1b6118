import torch
from torch import Tensor, nn

from ..background import with_background


class WordTable(nn.Embedding):
    """A trainable embedding of the object classes, with one more row for background.

    The model fills every such table of its head from the configured word vectors.
    """

    #: The field of the vocabulary that names its rows.
    names = 'classes'

    def __init__(self, num_classes: int, dim: int) -> None:
        super().__init__(with_background(num_classes), dim)

    @torch.no_grad()
    def fill(self, vectors: Tensor) -> None:
        """Copy (C, dim) word vectors into the table. The background row keeps its values."""
        self.weight[: len(vectors)] = vectors


class PredicateTable(WordTable):
    """A trainable embedding of the predicates, with one more row for background."""

    names = 'predicates'
