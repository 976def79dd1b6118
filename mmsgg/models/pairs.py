"""Choosing the ordered pairs of objects that a head scores."""

import numpy as np
import torch
from torch import Tensor

from mmsgg.registry import TASK_UTILS
from mmsgg.structures.batch import Batch

from .background import background_label
from .segments import rank_in_group


def all_pairs(batch: Batch) -> Tensor:
    """Return (m, 2) every subject and other object of its image, sorted by subject, then object."""
    counts = np.array(batch.counts)
    partners = np.repeat(counts - 1, counts)
    subjects = np.repeat(np.arange(len(partners)), partners)
    # The k-th partner is the image's k-th object, stepping over the subject itself.
    shifts = np.repeat(counts.cumsum() - counts, counts) - (partners.cumsum() - partners)
    objects = np.arange(len(subjects)) + shifts[subjects]
    objects += objects >= subjects
    return torch.from_numpy(np.column_stack([subjects, objects])).to(batch.boxes.device)


@TASK_UTILS.register_module()
class PairSampler:
    """Draws training pairs among the given boxes, uniformly within each image.

    Args:
        max_pairs: At most this many pairs per image.
        max_annotated: At most this many of them annotated. Unannotated pairs fill the rest.
    """

    def __init__(self, max_pairs: int = 1024, max_annotated: int = 256) -> None:
        self.max_pairs = max_pairs
        self.max_annotated = min(max_annotated, max_pairs)

    def __call__(self, batch: Batch, num_predicates: int) -> tuple[Tensor, Tensor]:
        """Return (m, 2) pairs and their (m,) labels."""
        pairs = all_pairs(batch)
        labels = _label_pairs(batch, pairs, num_predicates)
        most = max(batch.counts)
        assert batch.relations is not None
        most_annotated = min(most * (most - 1), len(batch.relations))
        if most * (most - 1) <= self.max_pairs and most_annotated <= self.max_annotated:
            return pairs, labels

        images = batch.images[pairs[:, 0]]
        annotated = labels != background_label(num_predicates)
        places = rank_in_group(2 * images + annotated, torch.rand(len(pairs), device=pairs.device))
        taken = torch.zeros_like(batch.starts).index_add_(0, images, annotated.long())
        room = self.max_pairs - taken.clamp(max=self.max_annotated)
        keep = (places < torch.where(annotated, self.max_annotated, room[images])).nonzero()[:, 0]
        return pairs[keep], labels[keep]


def _label_pairs(batch: Batch, pairs: Tensor, num_predicates: int) -> Tensor:
    """Label the result of :func:`all_pairs`; of several predicates, a pair gets one at random."""
    assert batch.relations is not None
    subjects, objects, predicates = batch.relations.unbind(1)
    n = len(batch.boxes)
    rows = torch.searchsorted(pairs[:, 0] * n + pairs[:, 1], subjects * n + objects)
    # A relation of an object with itself has no pair: it goes to a spare row.
    rows = torch.where(subjects == objects, len(pairs), rows)
    tickets = torch.randperm(len(rows), device=rows.device) * num_predicates + predicates
    winners = rows.new_full((len(pairs) + 1,), -1).scatter_reduce_(0, rows, tickets, 'amax')[:-1]
    return torch.where(winners < 0, background_label(num_predicates), winners % num_predicates)
