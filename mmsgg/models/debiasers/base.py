from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec


class Debiaser(nn.Module):
    """Changes how any head is trained or read, against the long tail of the predicates.

    A method overrides the points that it needs; by default each changes nothing. They are listed
    in the order in which they are called. The model supplies ``task``.
    """

    #: Whether :meth:`learn` and :meth:`correct` need ``output.relation_features``.
    reads_features = False

    def __init__(self, task: str) -> None:
        super().__init__()
        self.task = task

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Create weights and buffers, as the model is built. All that prediction needs is here."""

    def select(self, graphs: GraphSet) -> GraphSet:
        """Return the same images, with the relations that this stage trains on."""
        return graphs

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """See the training annotations, after any relabelling. Each stage begins with this."""

    def repeats(self, graphs: GraphSet) -> np.ndarray:
        """Return (N,) how often each image is drawn in one pass."""
        return np.ones(len(graphs), dtype=np.int64)

    def drop(self, batch: Batch) -> Tensor:
        """Return the (r,) mask of the relations to leave out of this step.

        Their pairs are trained as background, or in SGDet not at all.
        """
        assert batch.relations is not None
        return torch.zeros_like(batch.relations[:, 0], dtype=torch.bool)

    def weigh(self, weights: Tensor, labels: Tensor, pseudo: Tensor) -> Tensor:
        """Change the (m,) loss weights of pairs with these labels, of which some are pseudo."""
        return weights

    def adjust(self, logits: Tensor, pair_labels: Tensor) -> Tensor:
        """Change the (m, P + 1) logits that the loss sees, given the pairs' (m, 2) classes."""
        return logits

    def learn(self, output: HeadOutput, labels: Tensor, pseudo: Tensor) -> dict[str, Tensor]:
        """See a training step, and return any losses of the method's own."""
        return {}

    def step(self) -> None:
        """Update the state from what all ranks have seen. Every rank calls this after each step."""

    def correct(self, output: HeadOutput, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Return the (m, P + 1) logits to predict with. ``rerun`` scores the same pairs again."""
        return output.predicate_logits


def commonest(counts: np.ndarray, share: float) -> np.ndarray:
    """From (P,) counts, return the (P,) mask of the commonest ``share`` of the predicates."""
    return np.argsort(np.argsort(-counts, kind='stable')) < round(share * len(counts))
