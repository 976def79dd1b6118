"""The dual transformer of Chen et al., "Resistance Training using Prior Bias" (AAAI 2022)."""

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..features import Features
from ..layers import join_roles
from ..layers.attention import Attention
from ..segments import rank_in_group
from ..task_modules.pairs import in_chunks
from .transformer import DROPOUT, AttentionHead


@MODELS.register_module()
class DTransHead(AttentionHead):
    """Attention among an image's objects, and then among its pairs.

    Two pairs attend to each other more for each object that they share.
    """

    # Its time grows with the fourth power of the boxes.
    max_boxes = 200

    def floats_per_pair(self, pair_dim: int) -> int:
        """Count the union features and tokens, since attention needs all pairs at once."""
        return 5 * pair_dim + 8 * self.embed_pairs.out_features

    def add_layers(self, hidden_dim: int) -> None:
        """Create the pair embedding and the two attention layers among pairs."""
        width = 2 * hidden_dim
        self.widen = nn.Linear(width, self.spec.pair_dim)
        self.embed_pairs = nn.Linear(2 * self.spec.pair_dim, width)
        self.pair_context = Attention(2, width, hidden_dim, width, DROPOUT)

    def score(
        self, batch: Batch, features: Features, pairs: Tensor, context: Tensor, labels: Tensor
    ) -> Tensor:
        """Return (m, P + 1) logits after self-attention among the pairs of each image."""
        unions = torch.cat([features.of_pairs(chunk) for chunk in in_chunks(pairs)])
        widened = self.widen(join_roles(self.roles(context), pairs))
        tokens = self.embed_pairs(torch.cat([widened, unions], dim=1))

        images = batch.images[pairs[:, 0]]
        slots = rank_in_group(images, torch.zeros_like(images))
        shape = len(batch.counts), int(slots.max()) + 1 if len(slots) else 0
        # Each pair marks its two objects; the product of two rows counts those that they share.
        marks = batch.boxes.new_zeros(*shape, max(batch.counts))
        marks[images[:, None], slots[:, None], batch.slots[pairs]] = 1

        def bonus(rows: slice) -> Tensor:
            shared = marks[:, rows] @ marks.mT
            shared.diagonal(rows.start, 1, 2).fill_(1)
            return shared

        return self.read_out(self.pair_context(tokens, (images, slots), shape, bonus), unions)
