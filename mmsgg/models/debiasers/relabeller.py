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
    """Changes the training relations once, from the predictions of a trained PredCls teacher.

    Args:
        statistics: The counts of the original labels. The stage supplies them.
    """

    statistics: Statistics
    #: Whether :meth:`observe` gets the teacher's relation features in place of its logits.
    reads_features: ClassVar[bool] = False

    def observe(
        self, graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor, values: Tensor
    ) -> Any:
        """Return what :meth:`relabel` needs to know of one batch.

        ``batch`` holds the images of ``graphs`` whose indices are ``images``. ``values`` are the
        teacher's (m, P + 1) logits for its (m, 2) ``pairs``, or its relation features with
        ``reads_features``.
        """
        raise NotImplementedError

    def relabel(self, graphs: GraphSet, opinions: Sequence[Any]) -> np.ndarray:
        """Return the new (r', 3) relations, given the results of :meth:`observe` for all batches.

        Box indices run over the whole split.
        """
        raise NotImplementedError

    def check_shares(self, *names: str) -> None:
        """Raise ``InputError`` unless each of the named options lies between 0 and 1."""
        for name in names:
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f'relabeller.{name} is {share}, but must be a share from 0 to 1.')


def rows_of(offsets: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return the indices of the boxes or relations of ``images``, given the split's ``offsets``."""
    return np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in images])


def annotated_rows(
    graphs: GraphSet, images: np.ndarray, batch: Batch, pairs: Tensor
) -> tuple[np.ndarray, Tensor]:
    """Return the (r,) split-wide indices of the batch's relations, and their rows in ``pairs``."""
    assert batch.relations is not None
    rows = find_pairs(batch, pairs, batch.relations[:, :2])
    found = rows < len(pairs)  # a relation of an object with itself has no pair
    return rows_of(graphs.relation_offsets, images)[found.numpy()], rows[found]


def split_by(codes: np.ndarray) -> list[np.ndarray]:
    """Group (k,) integers by value, and return the indices of each group."""
    order = np.argsort(codes, kind='stable')
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
