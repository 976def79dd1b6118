"""The Transformer head of Scene-Graph-Benchmark.pytorch, and what DTrans shares with it."""

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..background import with_background
from ..detections import decide_labels
from ..features import Features
from ..features.geometry import BOX_CODE_DIM
from ..layers import ObjectInput, WordTable, join_roles
from ..layers.attention import Attention
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import HeadOutput, RelationHead

DROPOUT = 0.1


class AttentionHead(RelationHead):
    """The base of Transformer and DTrans: four self-attention layers give the object context.

    Args:
        context_dropout: The dropout rate on the objects' inputs. The papers have none there.
    """

    def __init__(
        self,
        spec: HeadSpec,
        hidden_dim: int = 512,
        position_dim: int = 128,
        context_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.spec = spec
        self.object_input = ObjectInput(
            spec.num_classes, spec.object_dim, spec.word_dim, position_dim
        )
        self.object_input.position = nn.Sequential(
            *(nn.Linear(BOX_CODE_DIM, 32), nn.ReLU(), nn.Dropout(DROPOUT)),
            *(nn.Linear(32, position_dim), nn.ReLU(), nn.Dropout(DROPOUT)),
        )
        self.dropout = nn.Dropout(context_dropout)
        self.embed_objects = nn.Linear(self.object_input.dim, hidden_dim)
        self.object_context = Attention(4, hidden_dim, hidden_dim, 4 * hidden_dim, DROPOUT)
        self.classify_objects = None
        if not spec.labels_given:
            self.classify_objects = nn.Linear(hidden_dim, with_background(spec.num_classes))
        self.roles = nn.Linear(hidden_dim, 2 * hidden_dim)
        self.join = nn.Linear(2 * hidden_dim, spec.pair_dim)
        self.classify = spec.build_classifier(spec.pair_dim)
        self.classify_context = nn.Linear(2 * hidden_dim, with_background(spec.num_predicates))
        self.add_layers(hidden_dim)

    def add_layers(self, hidden_dim: int) -> None:
        """Create the layers that :meth:`score` needs. The constructor calls this last."""
        raise NotImplementedError

    def score(
        self, batch: Batch, features: Features, pairs: Tensor, context: Tensor, labels: Tensor
    ) -> Tensor:
        """Return the (m, P + 1) logits, from the objects' (n, H) context and (n,) labels."""
        raise NotImplementedError

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Encode the object context, classify the objects if needed, and call :meth:`score`."""
        inputs = self.embed_objects(self.dropout(self.object_input(batch, features)))
        context = among_objects(self.object_context, batch, inputs)
        labels, object_logits = batch.labels, None
        if self.classify_objects is not None:
            object_logits = self.classify_objects(context)
            labels = decide_labels(batch, object_logits, self.spec)
        assert labels is not None
        return HeadOutput(
            self.score(batch, features, pairs, context, labels), labels, object_logits
        )

    def read_out(self, contexts: Tensor, unions: Tensor) -> Tensor:
        """Return (m, P + 1) logits from (m, 2H) pair contexts and (m, pair_dim) union features."""
        return self.classify(self.join(contexts) * unions) + self.classify_context(contexts)


def among_objects(attention: Attention, batch: Batch, tokens: Tensor) -> Tensor:
    """Apply self-attention to (n, width) object tokens, within each image."""
    return attention(tokens, (batch.images, batch.slots), (len(batch.counts), max(batch.counts)))


@MODELS.register_module()
class TransformerHead(AttentionHead):
    """Motif with attention in place of its LSTMs."""

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks and only their logits are kept."""
        return 0

    def add_layers(self, hidden_dim: int) -> None:
        """Create the label embedding and the two attention layers of the edge context."""
        spec = self.spec
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.embed_edges = nn.Linear(spec.object_dim + hidden_dim + spec.word_dim, hidden_dim)
        self.edge_context = Attention(2, hidden_dim, hidden_dim, 4 * hidden_dim, DROPOUT)

    def score(
        self, batch: Batch, features: Features, pairs: Tensor, context: Tensor, labels: Tensor
    ) -> Tensor:
        """Return (m, P + 1) logits from the edge context of each pair's subject and object."""
        inputs = self.dropout(torch.cat([features.objects, context, self.words(labels)], dim=1))
        halves = self.roles(among_objects(self.edge_context, batch, self.embed_edges(inputs)))
        return torch.cat(
            [
                self.read_out(join_roles(halves, chunk), features.of_pairs(chunk))
                for chunk in in_chunks(pairs)
            ]
        )
