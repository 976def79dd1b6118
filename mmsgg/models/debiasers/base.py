"""The contracts of debiasers: one for each of the data, the loss and the prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec


@dataclass(frozen=True)
class ScoredPairs:
    """The m pairs of a batch, as a head has scored them.

    Attributes:
        batch: Their objects; ``batch.images`` tells each object's image.
        pairs: (m, 2) subject and object index.
        output: All that the head returned, with the changes of earlier debiasers.
    """

    batch: Batch
    pairs: Tensor
    output: HeadOutput

    @property
    def logits(self) -> Tensor:
        """(m, P + 1) predicate logits, background last."""
        return self.output.predicate_logits

    @property
    def classes(self) -> Tensor:
        """(m, 2) the class labels of the subject and the object."""
        return self.output.object_labels[self.pairs]

    @property
    def boxes(self) -> Tensor:
        """(m, 2, 4) subject and object boxes as x1, y1, x2, y2, normalised by the image size."""
        return self.batch.unit_boxes[self.pairs]

    @property
    def features(self) -> Tensor:
        """(m, relation_dim) the input of the classifier, for a debiaser with ``reads_features``."""
        assert self.output.relation_features is not None, 'set reads_features = True'
        return self.output.relation_features


@dataclass(frozen=True)
class TrainingPairs(ScoredPairs):
    """The pairs of a training step, with the head's logits before any adjustment.

    Attributes:
        labels: (m,) the predicate that each is trained on; background is P.
        pseudo: (m,) mask of the labels that are pseudo-labels.
    """

    labels: Tensor
    pseudo: Tensor


class Debiaser(nn.Module):
    """A method against the long tail of the predicates, around any head.

    Subclass one or more of :class:`DataDebiaser`, :class:`LossDebiaser` and
    :class:`PredictionDebiaser`. This class holds what they share: the method's state.

    Args:
        task: Supplied by the model.
    """

    #: Whether it reads ``pairs.features``.
    reads_features = False

    def __init__(self, task: str) -> None:
        super().__init__()
        self.task = task

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Create the weights and buffers, including all that prediction needs, at build time."""

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Read the training annotations, after any relabelling, at the start of each stage."""

    def step(self) -> None:
        """Update the state from what all ranks have seen, after each optimiser step."""


class DataDebiaser(Debiaser):
    """Changes which images and relations are trained on."""

    def select(self, graphs: GraphSet) -> GraphSet:
        """Return the same images, with the relations that this stage trains on."""
        return graphs

    def repeats(self, graphs: GraphSet) -> np.ndarray:
        """Return (N,) how often each image is drawn in one pass."""
        return np.ones(len(graphs), dtype=np.int64)

    def drop(self, batch: Batch) -> Tensor:
        """Return the (r,) mask of the relations to leave out of this step.

        Their pairs are trained as background, or in SGDet not at all.
        """
        assert batch.relations is not None
        return torch.zeros_like(batch.relations[:, 0], dtype=torch.bool)


class LossDebiaser(Debiaser):
    """Changes the loss of a training step, or learns from it."""

    def loss_weights(self, pairs: TrainingPairs) -> Tensor | float:
        """Return the (m,) factors on the pairs' losses."""
        return 1.0

    def adjust_logits(self, pairs: TrainingPairs, logits: Tensor) -> Tensor:
        """Change the (m, P + 1) logits that the loss sees, after any earlier debiaser."""
        return logits

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Observe a training step, and return the method's auxiliary losses by name, if any."""
        return {}


class PredictionDebiaser(Debiaser):
    """Changes the logits at prediction."""

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Return the (m, P + 1) logits to predict with. ``rerun`` scores the same pairs again."""
        raise NotImplementedError


def commonest(counts: np.ndarray, share: float) -> np.ndarray:
    """From (P,) counts, return the (P,) mask of the most frequent ``share`` of the predicates."""
    return np.argsort(np.argsort(-counts, kind='stable')) < round(share * len(counts))
