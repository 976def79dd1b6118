"""Zheng et al., "Prototype-based Embedding Network for Scene Graph Generation" (CVPR 2023)."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..background import with_background
from ..classifiers.cosine import scaled_cosines
from ..detections import decide_labels
from ..features import Features
from ..layers import ObjectInput, PredicateTable, WordTable
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import HeadOutput, RelationHead

PROTOTYPE_MARGIN, PAIR_MARGIN, RIVALS = 7.0, 1.0, 10


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(True), nn.Linear(hidden, outputs))


class _Mixer(nn.Module):
    """Adds a gated visual part to a semantic one, and refines the sum."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.gate, self.norm = nn.Linear(2 * width, width), nn.LayerNorm(width)
        self.refine = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, meaning: Tensor, looks: Tensor, sign: int = 1) -> Tensor:
        """Fuse (k, width) semantic and visual embeddings; ``sign=-1`` subtracts the visual."""
        gate = self.gate(torch.cat([meaning, looks], dim=1)).sigmoid()
        mixed = torch.addcmul(meaning, looks, gate, value=sign)
        return self.norm(mixed + self.refine(mixed))


class _PrototypeClassifier(nn.Module):
    """Logits as cosines with given prototypes, times a learned scale."""

    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.in_features = in_features
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))

    def forward(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        """Return the (m, K) logits of (m, d) rows against (K, d) prototypes."""
        return scaled_cosines(rows, prototypes, self.log_scale)


@MODELS.register_module()
class PENetHead(RelationHead):
    """Matches an embedding of the pair against prototypes made from the predicates' names.

    The subject's and the object's networks run once per object. The default widths are the paper's.

    Args:
        embed_dim: The width of the entity and relation embeddings. Relations are compared with the
            prototypes at twice this width.
        hidden_dim: The hidden width of the object classifier.
    """

    def __init__(
        self,
        spec: HeadSpec,
        embed_dim: int = 2048,
        hidden_dim: int = 512,
        position_dim: int = 128,
        position_momentum: float = 0.05,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.spec, width = spec, embed_dim
        self.object_input = self.classify_objects = self.roles = None
        if not spec.labels_given:
            self.object_input = ObjectInput(
                spec.num_classes, spec.object_dim, spec.word_dim, position_dim, position_momentum
            )
            self.classify_objects = nn.Sequential(
                nn.Linear(self.object_input.dim, hidden_dim),
                nn.Linear(hidden_dim, with_background(spec.num_classes)),
            )
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.predicate_words = PredicateTable(spec.num_predicates, spec.word_dim)
        self.meanings = nn.ModuleList(_mlp(spec.word_dim, width // 2, width) for _ in range(3))
        self.mixers = nn.ModuleList(_Mixer(width, dropout) for _ in range(3))
        if spec.object_dim:
            self.roles = nn.Linear(spec.object_dim, 2 * width)
        self.reduce, self.looks = _mlp(spec.pair_dim, width, width), _mlp(width, 2 * width, width)
        self.project = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), *_mlp(width, width, 2 * width))
        self.classify = _PrototypeClassifier(2 * width)

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks and only their logits are kept."""
        return 0

    def last_layers(self) -> list[nn.Module]:
        """Return the projection that relations and prototypes share, and the logit scale."""
        return [self.project, self.classify]

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score pairs by their cosines with the prototypes; training adds the prototype losses."""
        labels, object_logits = batch.labels, None
        if self.classify_objects is not None and self.object_input is not None:
            object_logits = self.classify_objects(self.object_input(batch, features))
            labels = decide_labels(batch, object_logits, self.spec)
        assert labels is not None
        subjects, objects = self._entities(self.words(labels), features.objects)
        prototypes = self.project(self.meanings[2](self.predicate_words.weight))
        logits, distances = [], []
        for chunk in in_chunks(pairs):
            s, o = subjects.index_select(0, chunk[:, 0]), objects.index_select(0, chunk[:, 1])
            looks = self.looks(self.reduce(features.of_pairs(chunk)))
            relations = self.project(self.mixers[2]((s + o).relu() - (s - o) ** 2, looks, sign=-1))
            logits.append(self.classify(relations, prototypes))
            if self.training:
                distances.append(squared_distances(relations, prototypes))
        losses = partial(prototype_losses, prototypes, torch.cat(distances)) if distances else None
        return HeadOutput(torch.cat(logits), labels, object_logits, label_losses=losses)

    def _entities(self, words: Tensor, objects: Tensor) -> list[Tensor]:
        """Return each object's (n, embed_dim) embedding as a subject, and as an object."""
        meanings = [meaning(words) for meaning in self.meanings[:2]]
        looks = [torch.zeros_like(meaning) for meaning in meanings]
        if self.roles is not None:
            looks = self.looks(self.roles(objects).unflatten(1, (2, -1))).unbind(1)
        return [mix(*own) for mix, *own in zip(self.mixers, meanings, looks, strict=False)]


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return (m, k) float32 squared distances of (m, d) and (k, d) rows, by a matrix product."""
    with torch.autocast(a.device.type, enabled=False):
        a, b = a.float(), b.float()
        return a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T


def prototype_losses(prototypes: Tensor, distances: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Return PE-Net's losses, which separate the prototypes and pull pairs towards their own.

    ``prototypes`` is (K, d), and ``distances`` holds the pairs' (m, K) squared distances to them.
    """
    count, units = len(prototypes), F.normalize(prototypes.float())
    nearest = squared_distances(prototypes, prototypes.detach()).topk(2, largest=False).values[:, 1]
    wrong = distances.scatter(1, labels[:, None], torch.inf)
    rivals = wrong.topk(min(RIVALS, count - 1), largest=False).values.mean(1)
    margins = PAIR_MARGIN + distances.gather(1, labels[:, None])[:, 0] - rivals
    return {
        'loss_similarity': (units @ units.detach().T).norm(dim=1).sum() / count**2,
        'loss_spread': (PROTOTYPE_MARGIN - nearest).relu().mean(),
        'loss_margin': margins.relu().sum() / max(len(labels), 1),
    }
