from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from mmsgg.structures import GraphSet, Statistics
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..task_modules.pairs import find_pairs


@dataclass
class Relabeller:
    """Changes the training relations once, by the opinions of a trained PredCls teacher.

    Args:
        statistics: Of the original labels. Supplied by the stage.
    """

    statistics: Statistics
    #: Whether :meth:`observe` gets the teacher's relation features in place of its logits.
    reads_features: ClassVar[bool] = False

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, values: Tensor
    ) -> Any:
        """Reduce the (m, ...) values of all pairs of ``batch``, the ``images`` of ``graphs``."""
        raise NotImplementedError

    def relabel(self, graphs: GraphSet, opinions: Sequence[Any]) -> np.ndarray:
        """Return the new (r', 3) relations, with boxes counted through the whole split."""
        raise NotImplementedError

    def check_shares(self, *names: str) -> None:
        for name in names:
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f'relabeller.{name} is {share}, but must be a share from 0 to 1.')


def rows_of(offsets: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return which of a split's boxes or relations, by their ``offsets``, the images have."""
    return np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in images])


def annotated_rows(
    graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor
) -> tuple[np.ndarray, Tensor]:
    """Return (r,) rows of the split's relations that are in ``batch``, and their (r,) pairs."""
    assert batch.relations is not None
    rows = find_pairs(batch, pairs, batch.relations[:, :2])
    found = rows < len(pairs)  # a relation of an object with itself has no pair
    return rows_of(graphs.relation_offsets, images)[found.numpy()], rows[found]


def split_by(codes: np.ndarray) -> list[np.ndarray]:
    """From (k,) integers, return the positions of each value."""
    order = np.argsort(codes, kind='stable')
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
