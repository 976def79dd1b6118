"""mmsgg's own head: small, fast, and hard to overfit."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..features import Features
from ..features.geometry import BOX_CODE_DIM, PAIR_CODE_DIM, box_code, pair_code
from ..layers import WordTable
from ..spec import HeadSpec
from ..task_modules.pairs import annotated_predicates, in_chunks
from .base import HeadOutput, RelationHead


@MODELS.register_module()
class LiteHead(RelationHead):
    """Joins a sum and a product of subject and object projections with the pair's geometry.

    A pair depends on no third object. Its last logit alone decides whether it is related.

    Args:
        object_width: The width of an object's embedding, from which its four projections are made.
        pair_width: The width of those projections, and of the relation features.
        word_noise: The deviation of the noise on word vectors in training. Classes with similar
            names then share what is learned about each.
        visual_noise: The deviation of the noise on object features in training, which keeps the
            head from memorising images.
        reverse_weight: The weight of an auxiliary loss in which (s, o) predicts the predicates of
            (o, s).
    """

    exportable = True

    def __init__(
        self,
        spec: HeadSpec,
        object_width: int = 128,
        pair_width: int = 256,
        dropout: float = 0.3,
        word_noise: float = 0.4,
        visual_noise: float = 1.0,
        reverse_weight: float = 0.5,
    ) -> None:
        super().__init__()
        if not spec.labels_given:
            raise InputError('LiteHead cannot label objects. Set model.refine_labels=False.')
        self.word_noise, self.visual_noise = word_noise, visual_noise
        self.reverse_weight = reverse_weight
        self.num_predicates, self.words = spec.num_predicates, self.build_words(spec)
        self.roles = nn.Sequential(
            nn.Linear(spec.word_dim + BOX_CODE_DIM + spec.object_dim, object_width),
            nn.LayerNorm(object_width),
            nn.Dropout(dropout),
            nn.Linear(object_width, 4 * pair_width),
        )
        self.geometry = nn.Sequential(
            nn.Linear(PAIR_CODE_DIM + spec.pair_dim, pair_width),
            nn.GELU(),
            nn.Linear(pair_width, pair_width),
        )
        self.mix = nn.Sequential(nn.LayerNorm(pair_width), nn.GELU(), nn.Dropout(dropout))
        self.classify = spec.build_classifier(pair_width)
        self.reverse = self.build_reverse(spec, pair_width)

    def build_words(self, spec: HeadSpec) -> nn.Module:
        """Return the module from (n,) labels to their (n, word_dim) vectors."""
        return WordTable(spec.num_classes, spec.word_dim)

    def build_reverse(self, spec: HeadSpec, width: int) -> nn.Module:
        """Return the module whose first P outputs are the logits of the reversed pair."""
        return nn.Linear(width, spec.num_predicates)

    def restrict(self, logits: Tensor, batch: Batch, pairs: Tensor) -> Tensor:
        """Return the (m, P) logits of the predicates that compete for each pair: here, all."""
        return logits

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks and only their logits are kept."""
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Return logits whose first P columns are log P(predicate | the pair is related)."""
        assert batch.labels is not None
        words, looks, boxes = self.words(batch.labels), features.objects, batch.unit_boxes
        if self.training:
            words = words + self.word_noise * torch.randn_like(words)
            looks = looks + self.visual_noise * torch.randn_like(looks)
        roles = self.roles(torch.cat([words, 2 * box_code(boxes) - 1, looks], dim=1))
        logits, kept = [], []
        for chunk in in_chunks(pairs):
            s, o, s_factor, o_factor = (
                role.index_select(0, chunk[:, end % 2])
                for end, role in enumerate(roles.chunk(4, 1))
            )
            code = torch.cat([pair_code(*boxes[chunk].unbind(1)), features.of_pairs(chunk)], dim=1)
            hidden = self.mix(torch.addcmul(self.geometry(code) + s + o, s_factor, o_factor))
            real, unrelated = self.classify(hidden).float().tensor_split([-1], dim=1)
            logits.append(
                torch.cat([self.restrict(real, batch, chunk).log_softmax(1), unrelated], dim=1)
            )
            kept += [hidden] if self.training else []
        losses = partial(self._reverse_loss, batch, pairs, kept) if kept else None
        return HeadOutput(torch.cat(logits), batch.labels, label_losses=losses)

    def _reverse_loss(
        self, batch: Batch, pairs: Tensor, hidden: list[Tensor], labels: Tensor
    ) -> dict[str, Tensor]:
        targets = annotated_predicates(batch, pairs.flip(1), self.num_predicates)
        logits = torch.cat([self.reverse(chunk) for chunk in hidden]).float()
        logits = self.restrict(logits[:, : self.num_predicates], batch, pairs)
        loss = F.cross_entropy(logits, targets.float(), reduction='sum') / max(len(pairs), 1)
        return {'loss_reverse': self.reverse_weight * loss}
