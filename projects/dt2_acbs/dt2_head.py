"""The network of Desai et al., "Learning of Visual Relations: The Devil is in the Tails" (ICCV
2021)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.features import Features
from mmsgg.models.features.geometry import MIN_SIDE
from mmsgg.models.layers import pair_linear
from mmsgg.models.ops.batch_norm import BatchNorm
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.task_modules.pairs import in_chunks
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from projects.common import true_or_decided_labels


def relative_geometry(subjects: Tensor, objects: Tensor) -> Tensor:
    """From two (m, 4) boxes to (m, 8) corner offsets and size ratios, in the subject's size."""
    own, other = ((box[:, 2:] - box[:, :2]).clamp(min=MIN_SIDE) for box in (subjects, objects))
    ratios = other / own
    offsets = (subjects - objects) / own.repeat(1, 2)
    return torch.column_stack([offsets, ratios.flip(1), ratios.prod(1), other.sum(1) / own.sum(1)])


@dataclass(frozen=True)
class BalancedOutput(HeadOutput):
    """In training with ACBS, which computes the object losses.

    Attributes:
        student_and_teacher: Their (n, C + 1) object logits; empty where labels are given.
    """

    student_and_teacher: tuple[Tensor, ...] = ()


@MODELS.register_module()
class DT2Head(RelationHead):
    """Classifies a pair by its ends' features, labels and geometry, and an object by its feature.

    Each of the two stages has its own classifiers, so those of the second start untrained.
    """

    def __init__(self, spec: HeadSpec, width: int = 128, dropout: float = 0.5) -> None:
        super().__init__()
        self.spec, self.balanced = spec, False
        self.labels = nn.Sequential(nn.Embedding(spec.num_classes, width), nn.Dropout(dropout))
        self.ends = nn.Linear(2 * (spec.object_dim + width), 2 * width)
        self.geometry = nn.Linear(8, 2 * width, bias=False)
        self.mix = nn.Sequential(
            BatchNorm(2 * width, affine=False), nn.ReLU(), nn.Linear(2 * width, width), nn.Tanh()
        )
        # The predicate classifier, and then the object classifiers: the student before its teacher.
        self.first, self.second = (nn.ModuleList([spec.build_classifier(width)]) for _ in range(2))
        if not spec.labels_given:
            self.entities = nn.Sequential(nn.Linear(spec.object_dim, 2 * width), nn.ReLU())
            for stage in (self.first, self.second, self.second):
                stage.append(nn.Linear(2 * width, with_background(spec.num_classes)))
        self.second.requires_grad_(False)

    def begin_second_stage(self) -> None:
        """Use the second stage's classifiers, and freeze the rest of the head."""
        self.balanced = True
        self.requires_grad_(False)
        self.second.requires_grad_()

    def train(self, mode: bool = True) -> Self:
        """Set the mode; but a frozen batch norm keeps its statistics."""
        super().train(mode)
        self.mix.train(mode and not self.balanced)
        return self

    def last_layers(self) -> list[nn.Module]:
        return list(self.second if self.balanced else self.first)

    @property
    def classify(self) -> nn.Module:
        """The predicate classifier of this stage."""
        return self.last_layers()[0]

    def floats_per_pair(self, pair_dim: int) -> int:
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        guesses: tuple[Tensor, ...] = ()
        if not self.spec.labels_given:
            entities = self.entities(features.objects)
            guesses = tuple(layer(entities) for layer in self.last_layers()[1:])
        object_logits = guesses[0] if guesses else None
        labels = true_or_decided_labels(batch, object_logits, self.spec)
        objects = torch.cat([features.objects, self.labels(labels)], dim=1)
        ends, logits = pair_linear(self.ends, objects, objects), []
        for chunk in in_chunks(pairs):
            # Ratios reach thousands, and one such pair would swamp the batch norm.
            geometry = relative_geometry(*batch.unit_boxes[chunk].unbind(1)).asinh()
            logits.append(self.classify(self.mix(ends(chunk) + self.geometry(geometry))))
        if self.balanced and self.training:
            return BalancedOutput(torch.cat(logits), labels, student_and_teacher=guesses)
        return HeadOutput(torch.cat(logits), labels, object_logits)
