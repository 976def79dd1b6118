"""The lite head for any names."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..classifiers import TextClassifier
from ..features import Features
from ..spec import HeadSpec
from .base import HeadOutput
from .lite import LiteHead

# The logit of a name from another dataset. It is finite, so that 0 times it stays 0.
BARRED = -1e4


@MODELS.register_module()
class OpenVocabHead(LiteHead):
    """A lite head in which no weight belongs to a class or a predicate: it reads their names.

    With joined datasets, only the predicates of an image's own dataset compete. It also learns how
    often a class is annotated, which tells a detector's "person" from its "sidewalk".

    Args:
        box_noise: The deviation of the noise on each side of a box in training, as a share of its
            size, because a detector's boxes are less exact than annotated ones.
    """

    exportable = False
    reverse: TextClassifier
    class_sources: Tensor
    predicate_sources: Tensor

    def __init__(self, spec: HeadSpec, box_noise: float = 0.03, **options: Any) -> None:
        super().__init__(
            replace(spec, classifier=spec.classifier or {'type': 'TextClassifier'}), **options
        )
        self.box_noise, width = box_noise, self.classify.in_features
        self.roles[1] = nn.Sequential(self.roles[1], nn.GELU())
        self.mix.extend([nn.Linear(width, width), nn.GELU()])
        self.frequency = nn.Linear(spec.word_dim, 1, bias=False)
        nn.init.zeros_(self.frequency.weight)
        for name in ('class_sources', 'predicate_sources'):
            sources = torch.tensor(getattr(spec.vocabulary, name), dtype=torch.long)
            self.register_buffer(name, sources, persistent=False)

    def build_words(self, spec: HeadSpec) -> nn.Module:
        """Return the classes' frozen sentence vectors."""
        return _Lookup(spec)

    def build_reverse(self, spec: HeadSpec, width: int) -> nn.Module:
        """Return a second text classifier."""
        return TextClassifier(width, spec)

    def restrict(self, logits: Tensor, batch: Batch, pairs: Tensor) -> Tensor:
        """Bar the predicates of other datasets than the pair's own."""
        assert batch.labels is not None
        return self._barred(logits, batch.labels[pairs[:, 0]], self.predicate_sources)

    def name_vectors(self) -> tuple[Tensor, Tensor]:
        """Return the sentence vectors of the (C, d) classes and the (P, d) predicates."""
        return self.words(slice(None)), self.reverse.names()

    def class_prior(self) -> Tensor:
        """Return (C,) the log of how often each class is annotated, up to a constant."""
        return self.frequency(self.words(slice(None)))[:, 0].float()

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score the pairs as the lite head does; in training, on jittered boxes."""
        if not self.training:
            return super().forward(batch, features, pairs)
        labels = batch.labels
        assert labels is not None
        sizes = (batch.boxes[:, 2:] - batch.boxes[:, :2]).repeat(1, 2)
        batch = replace(batch, boxes=batch.boxes + self.box_noise * sizes * torch.randn_like(sizes))
        prior = self.class_prior().expand(len(labels), -1)
        loss = F.cross_entropy(self._barred(prior, labels, self.class_sources), labels)
        return replace(super().forward(batch, features, pairs), losses={'loss_prior': 0.1 * loss})

    def _barred(self, logits: Tensor, labels: Tensor, sources: Tensor) -> Tensor:
        if not len(sources):
            return logits
        return logits.masked_fill(self.class_sources[labels, None] != sources, BARRED)


class _Lookup(nn.Module):
    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.names = spec.name_vectors('classes')

    def forward(self, labels: Tensor | slice) -> Tensor:
        return self.names()[labels]
