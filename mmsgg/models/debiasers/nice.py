"""Li et al., "The Devil is in the Labels: Noisy Label Correction for Robust Scene Graph
Generation" (CVPR 2022). Its first step and its other two have a teacher each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import TASK_UTILS
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from ..background import foreground_probs
from ..features.geometry import overlap
from .base import commonest
from .relabeller import Relabeller, annotated_rows, rows_of, split_by

# On Visual Genome, these are the 7 head and the 22 tail predicates.
HEAD_SHARE, TAIL_SHARE = 0.14, 0.44
GROUPS, NEIGHBOURS = 4, 3
# Distances that exist at one time.
CHUNK = 2**24


@TASK_UTILS.register_module()
@dataclass
class NICEMissing(Relabeller):
    """Labels the unannotated, overlapping pairs to which the teacher gives a tail predicate.

    Args:
        threshold: The minimum confidence, which is 1 - P(background).
    """

    threshold: float = 0.6

    def __post_init__(self) -> None:
        self.check_shares('threshold')
        self.tail = torch.tensor(~commonest(self.statistics.predicate_counts, 1 - TAIL_SHARE))

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, values: Tensor
    ) -> np.ndarray:
        """Return (k, 3) new relations for the batch's confident, unannotated tail pairs."""
        probs = foreground_probs(values)
        guesses = probs.argmax(1)
        chosen = (probs.sum(1) >= self.threshold) & self.tail[guesses]
        chosen &= overlap(*batch.boxes[pairs].unbind(1))
        chosen[annotated_rows(graphs, images, batch, pairs)[1]] = False
        ends = rows_of(graphs.box_offsets, images)[pairs[chosen].numpy()]
        return np.column_stack([ends, guesses[chosen]])

    def relabel(self, graphs: GraphSet, opinions: Sequence[np.ndarray]) -> np.ndarray:
        """Append the new relations to the annotated ones, which stay as they are."""
        return np.concatenate([graphs.all_relations(), np.unique(np.concatenate(opinions), axis=0)])


@TASK_UTILS.register_module()
@dataclass
class NICENoisy(Relabeller):
    """Relabels noisy relations by a weighted vote of their nearest clean neighbours.

    A relation is noisy if its feature lies in a low-density region among those of its predicate.

    Args:
        quantiles: For head, body and tail predicates, the quantile of the pairwise distances below
            which two relations count as neighbours in the density.
        temperature: A neighbour votes with exp(-distance / temperature).
        max_dim: Wider features are projected to this width, which keeps distances to about 2%.
        max_references: A predicate with more relations has its densities estimated on so many.
    """

    quantiles: Sequence[float] = (0.125, 0.25, 0.5)
    temperature: float = 200.0
    max_dim: int = 1024
    max_references: int = 4096
    reads_features = True

    def __post_init__(self) -> None:
        self.projection: Tensor | None = None

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, values: Tensor
    ) -> tuple[np.ndarray, Tensor]:
        """Return the indices of the batch's annotated relations, and their float16 features."""
        relations, rows = annotated_rows(graphs, images, batch, pairs)
        return relations, self._narrowed(values[rows]).half()

    def relabel(
        self, graphs: GraphSet, opinions: Sequence[tuple[np.ndarray, Tensor]]
    ) -> np.ndarray:
        """Relabel the lowest-density relations from the densest with the same object classes."""
        relations = graphs.all_relations()
        rows, features = (
            np.concatenate([o[0] for o in opinions]),
            torch.cat([o[1] for o in opinions]),
        )
        labels, counts = relations[rows, 2], self.statistics.predicate_counts
        kinds = 2 - commonest(counts, HEAD_SHARE).astype(int) - commonest(counts, 1 - TAIL_SHARE)
        groups = np.empty_like(labels)
        for own in split_by(labels):
            own = own[np.argsort(rows[own])]  # the same order on any number of ranks
            quantile = self.quantiles[kinds[labels[own[0]]]]
            groups[own] = density_groups(self._densities(features, own, quantile))
        classes = graphs.labels[relations[rows, :2]] @ [len(graphs.vocabulary.classes), 1]
        for own in split_by(classes):
            noisy, clean = own[groups[own] == 0], own[groups[own] == GROUPS - 1]
            if len(noisy) and len(clean):
                relations[rows[noisy], 2] = self._votes(features, noisy, clean, labels)
        # A pair may have had its new predicate already.
        return graphs.with_relations(relations).without_repeats().all_relations()

    def _narrowed(self, features: Tensor) -> Tensor:
        if (width := features.size(1)) <= self.max_dim:
            return features
        if self.projection is None:
            noise = torch.randn(width, self.max_dim, generator=torch.Generator().manual_seed(0))
            self.projection = torch.linalg.qr(noise).Q * (width / self.max_dim) ** 0.5
        return features @ self.projection

    def _densities(self, features: Tensor, rows: np.ndarray, quantile: float) -> np.ndarray:
        """Return (k,) how many others of the (k,) ``rows`` are near each."""
        drawn = np.random.default_rng(0).permutation(len(rows))[: self.max_references]
        among = torch.cat(list(_distances(features, rows[drawn], rows[drawn])))
        # The margin keeps rounding from parting the two directions of one distance.
        cutoff = float(np.quantile(among.numpy(), quantile)) * (1 - 1e-5)
        near = [(d < cutoff).sum(1) for d in _distances(features, rows, rows[drawn])]
        densities = torch.cat(near).numpy()
        densities[drawn] -= cutoff > 0
        return densities

    def _votes(
        self, features: Tensor, noisy: np.ndarray, clean: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        voters, winners = NEIGHBOURS if len(clean) > NEIGHBOURS else 1, []
        for distances in _distances(features, noisy, clean):
            nearest, at = distances.topk(voters, largest=False)
            choices = torch.from_numpy(labels[clean[at.numpy()]])
            weights = (-nearest / self.temperature).softmax(1)
            support = ((choices[:, :, None] == choices[:, None]) * weights[:, None]).sum(2)
            winners.append(choices.gather(1, support.argmax(1, keepdim=True))[:, 0])
        return torch.cat(winners).numpy()


def _distances(features: Tensor, rows: np.ndarray, columns: np.ndarray) -> Iterator[Tensor]:
    """Yield the Euclidean distances between two sets of ``features``, some rows at a time."""
    others = features[columns].float()
    centre = others.mean(0)  # the expanded square loses digits far from the origin
    others -= centre
    lengths = torch.linalg.vector_norm(others, dim=1).square()
    for chunk in np.array_split(rows, 1 + len(rows) * max(others.shape) // CHUNK):
        own = features[chunk].float() - centre
        squares = torch.addmm(lengths, own, others.T, alpha=-2)
        yield squares.add_(own.square().sum(1, keepdim=True)).clamp_(min=0).sqrt_()


def density_groups(densities: np.ndarray) -> np.ndarray:
    """Cluster (k,) densities by k-means into groups, numbered from 0 for the sparsest.

    With fewer distinct values than groups, all go to the densest group.
    """
    values = np.unique(densities)
    if len(values) < GROUPS:
        return np.full(len(densities), GROUPS - 1)
    centres = np.quantile(values, (np.arange(GROUPS) + 0.5) / GROUPS)
    for _ in range(100):
        groups = np.searchsorted((centres[1:] + centres[:-1]) / 2, densities)
        sums, sizes = (np.bincount(groups, each, GROUPS) for each in (densities, None))
        centres = np.where(sizes > 0, sums / sizes.clip(min=1), centres)
    return groups
