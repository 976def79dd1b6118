"""Choosing the ordered pairs of objects that a head scores."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import TASK_UTILS
from mmsgg.structures.batch import Batch

from ..background import IGNORED, background_label, best_foreground
from ..segments import rank_in_group

# Pairs per chunk of per-pair work: bounds its memory in crowded images.
PAIR_CHUNK = 16384
# The pairs of an image with more boxes than this are sampled without listing them all.
CROWDED = 256


def all_pairs(batch: Batch) -> Tensor:
    """Return (m, 2) all ordered pairs of distinct objects within each image, in sorted order."""
    counts = np.array(batch.counts)
    partners = np.repeat(counts - 1, counts)
    subjects = np.repeat(np.arange(len(partners)), partners)
    # The k-th partner is the image's k-th object, stepping over the subject itself.
    shifts = np.repeat(counts.cumsum() - counts, counts) - (partners.cumsum() - partners)
    objects = np.arange(len(subjects)) + shifts[subjects]
    objects += objects >= subjects
    return torch.from_numpy(np.column_stack([subjects, objects])).to(batch.boxes.device)


def in_batches(
    images: Iterable[int], counts: Sequence[int] | np.ndarray, batch_size: int, max_pairs: int
) -> Iterator[list[int]]:
    """Group image indices in order. A batch ends early where its pairs would pass ``max_pairs``.

    Args:
        counts: The boxes of each image, by its index.
    """
    group, pairs = list[int](), 0
    for image in images:
        own = counts[image] * (counts[image] - 1)
        if len(group) == batch_size or (group and pairs + own > max_pairs):
            yield group
            group, pairs = [], 0
        group.append(image)
        pairs += own
    if group:
        yield group


def in_chunks(pairs: Tensor) -> tuple[Tensor, ...]:
    """Split (m, 2) pairs into chunks of at most ``PAIR_CHUNK``, to bound peak memory.

    There is always at least one chunk, and exactly one during export.
    """
    if torch.compiler.is_exporting():  # an exported graph takes any number of pairs
        return (pairs,)
    return pairs.tensor_split(1 + len(pairs) // PAIR_CHUNK)


def most_confident(batch: Batch, pairs: Tensor) -> Tensor:
    """Return (m,) each pair's rank in its image, by the product of its detections' scores."""
    scores = best_foreground(batch.features['logits'])[0]
    return rank_in_group(batch.images[pairs[:, 0]], scores[pairs].prod(1))


def find_pairs(batch: Batch, pairs: Tensor, wanted: Tensor) -> Tensor:
    """Return (r,) the row of each (r, 2) ``wanted`` pair in the (m, 2) ``pairs``; m if absent."""
    n = len(batch.boxes)
    codes, order = (pairs[:, 0] * n + pairs[:, 1]).sort()
    sought = wanted[:, 0] * n + wanted[:, 1]
    at = torch.searchsorted(codes, sought)
    codes, order = F.pad(codes, (0, 1), value=-1), F.pad(order, (0, 1))
    return order[at].where(codes[at] == sought, len(pairs))


def annotated_predicates(batch: Batch, pairs: Tensor, num_predicates: int) -> Tensor:
    """Return the (m, P) mask of every predicate that each pair is annotated with."""
    assert batch.relations is not None
    predicates = batch.relations[:, 2]
    rows = find_pairs(batch, pairs, batch.relations[:, :2]).where(predicates != IGNORED, len(pairs))
    mask = pairs.new_zeros(len(pairs) + 1, num_predicates, dtype=torch.bool)
    return mask.index_put_((rows, predicates), mask.new_ones(()))[:-1]


@TASK_UTILS.register_module()
class PairSampler:
    """Draws training pairs uniformly within each image.

    Detections that match no annotated box form no pairs.

    Args:
        max_pairs: At most this many pairs per image.
        max_annotated: At most this many of them annotated. Unannotated pairs fill the rest.
        by_score: In SGDet, draw the unannotated pairs from those with the highest detection scores,
            a pool twice as large as needed.
        every_predicate: A pair with several predicates comes once with each, not with one of them.
    """

    def __init__(
        self,
        max_pairs: int = 1024,
        max_annotated: int = 256,
        by_score: bool = False,
        every_predicate: bool = False,
    ) -> None:
        self.max_pairs, self.by_score = max_pairs, by_score
        self.every_predicate = every_predicate
        self.max_annotated = min(max_annotated, max_pairs)

    def __call__(self, batch: Batch, num_predicates: int) -> tuple[Tensor, Tensor]:
        """Return (m, 2) pairs and their (m,) labels."""
        pairs, labels = self._draw(batch, num_predicates)
        if not self.every_predicate:
            return pairs, labels
        annotated = annotated_predicates(batch, pairs, num_predicates)
        unrelated = labels == background_label(num_predicates)
        rows, labels = torch.column_stack([annotated, unrelated]).nonzero().unbind(1)
        return pairs[rows], labels

    def unlabelled(self, batch: Batch) -> Tensor:
        """Sample (m, 2) pairs of unannotated images: at random, or in SGDet by detection score."""
        pairs, most = self._candidates(batch), max(batch.counts)
        if most * (most - 1) <= self.max_pairs:
            return pairs
        if batch.truth is not None:
            return pairs[most_confident(batch, pairs) < self.max_pairs]
        tickets = torch.rand(len(pairs), device=pairs.device)
        return pairs[rank_in_group(batch.images[pairs[:, 0]], tickets) < self.max_pairs]

    def _candidates(self, batch: Batch) -> Tensor:
        """Return all pairs; but of a crowded image, the annotated and plenty of random ones."""
        if max(batch.counts) <= CROWDED or batch.truth is not None:
            return all_pairs(batch)
        parts, device = (
            [] if batch.relations is None else [batch.relations[:, :2]],
            batch.boxes.device,
        )
        for start, count in zip(np.cumsum([0, *batch.counts]), batch.counts, strict=False):
            if count > CROWDED and 8 * self.max_pairs < count**2:
                parts.append(start + torch.randint(count, (4 * self.max_pairs, 2), device=device))
            else:
                parts.append(start + torch.ones(count, count, device=device).nonzero())
        pairs = torch.cat(parts)
        codes = (pairs[:, 0] * len(batch.boxes) + pairs[:, 1])[pairs[:, 0] != pairs[:, 1]].unique()
        return torch.stack([codes // len(batch.boxes), codes % len(batch.boxes)], dim=1)

    def _draw(self, batch: Batch, num_predicates: int) -> tuple[Tensor, Tensor]:
        assert batch.labels is not None and batch.relations is not None
        pairs = self._candidates(batch)
        labels = _label_pairs(batch, pairs, num_predicates)
        if detected := batch.truth is not None:
            matched = batch.labels != background_label(batch.features['logits'].size(1) - 1)
            keep = (matched[pairs].all(1) & (labels != IGNORED)).nonzero()[:, 0]
            pairs, labels = pairs[keep], labels[keep]
        most = max(batch.counts)
        most_annotated = min(most * (most - 1), len(batch.relations))
        if most * (most - 1) <= self.max_pairs and most_annotated <= self.max_annotated:
            return pairs, labels

        images = batch.images[pairs[:, 0]]
        annotated = labels != background_label(num_predicates)
        taken = torch.zeros_like(batch.starts).index_add_(0, images, annotated.long())
        room = (self.max_pairs - taken.clamp(max=self.max_annotated))[images]
        groups, tickets = 2 * images + annotated, torch.rand(len(pairs), device=pairs.device)
        if detected and self.by_score:
            good = rank_in_group(groups, -most_confident(batch, pairs)) < 2 * room
            tickets += good | annotated
        quota = torch.where(annotated, self.max_annotated, room)
        keep = (rank_in_group(groups, tickets) < quota).nonzero()[:, 0]
        return pairs[keep], labels[keep]


def _label_pairs(batch: Batch, pairs: Tensor, num_predicates: int) -> Tensor:
    """Of several predicates a pair gets one at random; ``IGNORED`` only if it has no other."""
    assert batch.relations is not None
    rows, predicates = find_pairs(batch, pairs, batch.relations[:, :2]), batch.relations[:, 2]
    tickets = torch.randperm(len(rows), device=rows.device) * num_predicates + predicates
    tickets = tickets.where(predicates != IGNORED, IGNORED)
    unrelated = IGNORED - 1
    winners = rows.new_full((len(pairs) + 1,), unrelated).scatter_reduce_(0, rows, tickets, 'amax')
    labels = winners.where(winners < 0, winners % num_predicates)[:-1]
    return labels.where(labels != unrelated, background_label(num_predicates))
