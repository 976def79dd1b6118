from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from mmsgg.structures.batch import Batch

from ..features import Features
from ..features.geometry import BOX_CODE_DIM, box_code
from ..layers import WordTable, pair_linear
from ..segments import sum_in_group
from ..spec import HeadSpec


@dataclass(frozen=True)
class Graph:
    """The input of a neck in one round of message passing.

    Attributes:
        objects: (n, input_dim) the head's states, without gradient.
        relations: (m, input_dim) those of the (m, 2) ``pairs``.
        annotated: The (m, P) mask of each pair's true predicates, or None at prediction.
    """

    batch: Batch
    features: Features
    pairs: Tensor
    objects: Tensor
    relations: Tensor
    annotated: Tensor | None


@dataclass(frozen=True)
class Edges:
    """The edge weights that a neck predicts for m pairs.

    Attributes:
        weights: (m,) the factor on each pair's messages to its two objects.
        counts: (m,) each pair's contribution to the count by which an object averages its messages.
        loss: The neck's auxiliary loss, in training.
        open_pairs: (m,) mask of the pairs that may be pseudo-labelled, if the neck decides that.
    """

    weights: Tensor
    counts: Tensor
    loss: Tensor | None = None
    open_pairs: Tensor | None = None

    def shares(self, pairs: Tensor, num_objects: int) -> Tensor:
        """Return (2, m) each pair's share in the mean message at its subject and at its object."""
        totals = [sum_in_group(ends, self.counts, num_objects)[ends] for ends in pairs.unbind(1)]
        return self.weights / torch.stack(totals).clamp(min=1)


class Neck(nn.Module):
    """Predicts the edge weights for one round of any message-passing head.

    The head builds it with ``spec``, the ``input_dim`` of its states and its ``hidden_dim``.
    """

    def forward(self, graph: Graph) -> Edges:
        """Return the weights of the m edges, and the neck's loss if ``graph.annotated`` is set."""
        raise NotImplementedError


class SymbolicCode(nn.Module):
    """Embeds a pair from the boxes and the class probabilities of its subject and object."""

    def __init__(self, spec: HeadSpec, hidden_dim: int) -> None:
        super().__init__()
        width = hidden_dim // 4
        self.position = nn.Sequential(
            nn.Linear(BOX_CODE_DIM, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.join = nn.Linear(2 * (width + spec.word_dim), hidden_dim)

    def forward(self, graph: Graph) -> Tensor:
        """Return (m, hidden_dim) embeddings, which use no visual features."""
        position = self.position(box_code(graph.batch.inclusive_boxes))
        codes = torch.cat([position, graph.features.class_probs @ self.words.weight], dim=1).relu()
        return pair_linear(self.join, codes, codes)(graph.pairs)


def normed_linear(input_dim: int, output_dim: int) -> nn.Module:
    """Return a pre-activation block of LayerNorm, ReLU and a linear layer."""
    return nn.Sequential(nn.LayerNorm(input_dim), nn.ReLU(), nn.Linear(input_dim, output_dim))


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """0.2 x the summed sigmoid focal loss with gamma 2, over the number of positives plus one."""
    losses = sigmoid_focal_loss(logits.float(), targets.float(), alpha=-1, gamma=2)
    return 0.2 * losses.sum() / (targets.sum() + 1)
