import numpy as np
import torch
from torch import Tensor, nn

from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch


class Debiaser(nn.Module):
    """Changes how any head is trained, against the long tail of the predicates.

    A method overrides the points that it needs; by default each changes nothing. The model
    supplies ``task``.
    """

    def __init__(self, task: str) -> None:
        super().__init__()
        self.task = task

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

    def adjust(self, logits: Tensor, pair_labels: Tensor) -> Tensor:
        """Change the (m, P + 1) logits that the loss sees, given the pairs' (m, 2) classes."""
        return logits

    def weigh(self, weights: Tensor, labels: Tensor, pseudo: Tensor) -> Tensor:
        """Change the (m,) loss weights of pairs with these labels, of which some are pseudo."""
        return weights
