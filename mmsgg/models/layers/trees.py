import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.structures.batch import Batch

from .ordering import Ordering


class Trees(Ordering):
    """The objects of each image as one binary tree; a step is one depth of all trees.

    The root has the highest mean link probability. The tree grows by the best link from inside to
    outside. A node's first child becomes its left child, and its next sibling its right.

    Args:
        links: (B, N, N) logits of the link from one object to another, padded.
    """

    def __init__(self, batch: Batch, links: Tensor) -> None:
        counts = np.array(batch.counts)
        real = np.arange(counts.max()) < counts[:, None]
        # The depths decide the shapes of all later steps, so the host needs them: one read.
        parents, right, depths = _grow(links.detach().cpu().double().numpy(), real)
        parents = (parents + (counts.cumsum() - counts)[:, None])[real]
        order = np.argsort(depths[real], kind='stable')
        steps = np.bincount(depths[real])
        places = np.empty_like(order)
        places[order] = np.arange(len(order)) - np.repeat(steps.cumsum() - steps, steps)
        table = np.stack([order, places[parents[order]], right[real][order]])
        packed, parent_places, sides = torch.from_numpy(table).to(links.device)
        super().__init__(packed, steps.tolist())
        self._parents = parent_places.split(self.steps)
        self._slots = (2 * parent_places + sides).split(self.steps)

    def from_parents(self, step: int, values: Tensor) -> Tensor:
        """Gather the parent's row for each node at depth ``step``; roots keep their own rows."""
        return values.index_select(0, self._parents[step]) if step else values

    def from_children(self, step: int, values: Tensor) -> Tensor:
        """Return the left and right child's rows, side by side, for each node at depth ``step``.

        ``values`` holds the (k, H) rows of the next depth. A missing child gives zeros.
        """
        both = values.new_zeros(2 * self.steps[step], values.size(1))
        if step + 1 < len(self.steps):
            both = both.index_copy(0, self._slots[step + 1], values)
        return both.view(self.steps[step], -1)


def _grow(links: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (B, N) each node's parent in the binary tree, whether it is right, and its depth."""
    images = np.arange(len(links))
    # In logs, since the probabilities themselves can underflow into ties.
    logs = np.where(real[:, None], F.logsigmoid(torch.from_numpy(links)).numpy(), -np.inf)
    node = np.where(real, np.logaddexp.reduce(logs, axis=2), -np.inf).argmax(1)
    parents, right, depths, sources = (np.zeros(real.shape, np.int64) for _ in range(4))
    youngest, best, outside = np.full(real.shape, -1), np.full(real.shape, -np.inf), real.copy()
    for _ in range(real.shape[1] - 1):
        outside[images, node] = False
        sources = np.where(links[images, node] > best, node[:, None], sources)
        best = np.fmax(best, links[images, node])
        node = np.where(outside, best.clip(min=-1e30), -np.inf).argmax(1)
        growing = images[outside.any(1)]
        new = growing, node[growing]
        source = growing, sources[new]
        right[new] = youngest[source] >= 0
        parents[new] = np.where(right[new], youngest[source], sources[new])
        depths[new] = depths[growing, parents[new]] + 1
        youngest[source] = node[growing]
    return parents, right, depths
