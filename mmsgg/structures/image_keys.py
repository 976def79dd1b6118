"""Recognising images again: in another split, or in a file that a model is tested on."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmsgg.utils.records import name_key

from .graph_set import GraphSet

# Two annotations of one image have mean boxes this close, in shares of its sides.
LAYOUT_TOLERANCE = 0.01


def stable_hashes(names: Iterable[str]) -> np.ndarray:
    """Return an int64 for each name that is the same on every machine and in every release."""
    digests = (
        hashlib.blake2b(name.encode(errors='surrogatepass'), digest_size=8).digest()
        for name in names
    )
    return np.frombuffer(b''.join(digests), '<i8').astype(np.int64)


@dataclass(frozen=True)
class ImageKeys:
    """Fingerprints of N images, 32 bytes each, which reveal neither names nor pixels.

    Attributes:
        names: (N,) a hash of its name.
        pixels: (N,) a hash of its pixels; 0 if it has no file or is blank.
        labels: (N,) a hash of the classes of its boxes, in any order.
        layouts: (N, 4) the mean of its boxes, normalised by the image size, as float16.
    """

    names: np.ndarray
    pixels: np.ndarray
    labels: np.ndarray
    layouts: np.ndarray

    @classmethod
    def of(cls, graphs: GraphSet, pixels: np.ndarray) -> Self:
        """Describe the images of ``graphs``, given the (N,) hashes of their pixels."""
        owners, counts = graphs.box_images(), np.diff(graphs.box_offsets)
        used, rows = np.unique(graphs.labels, return_inverse=True)
        classes = stable_hashes(name_key(graphs.vocabulary.classes[label]) for label in used)
        np.add.at(labels := np.zeros(len(graphs), np.int64), owners, classes[rows])
        sums = np.column_stack([np.bincount(owners, side, len(graphs)) for side in graphs.boxes.T])
        layouts = sums / (counts[:, None] * np.tile(graphs.sizes, 2)).clip(min=1)
        names = stable_hashes(graphs.names.tolist())
        return cls(names, pixels, labels, layouts.clip(-9, 9).astype(np.float16))

    def __or__(self, other: Self) -> Self:
        """Return the images of both, with equal rows once."""
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        names, pixels, labels, layouts = (np.concatenate(parts) for parts in both)
        codes = names ^ pixels ^ labels ^ layouts.view(np.int64)[:, 0]
        rows = np.unique(codes, return_index=True)[1]
        return type(self)(names[rows], pixels[rows], labels[rows], layouts[rows])

    def includes(self, other: Self, recoded: bool = False) -> np.ndarray:
        """Return the mask of the images of ``other`` that are among these.

        Pixels decide where both sides have them. An equal name alone does not, because many
        datasets number each split from 1: it counts if the annotations agree too, in that image or
        in most that share a name.

        Args:
            recoded: Go by names where the pixels differ too: the files may have been saved again.
        """
        found = (other.pixels != 0) & np.isin(other.pixels, self.pixels)
        order = np.argsort(self.names)
        first, last = (
            np.searchsorted(self.names[order], other.names, side) for side in ('left', 'right')
        )
        counts = last - first
        theirs = np.repeat(np.arange(len(counts)), counts)
        ours = order[np.arange(len(theirs)) + np.repeat(first - counts.cumsum() + counts, counts)]
        undecided = recoded | (self.pixels[ours] == 0) | (other.pixels[theirs] == 0)
        ours, theirs = ours[undecided], theirs[undecided]
        distances = np.abs(self.layouts[ours] - other.layouts[theirs]).max(1)
        annotated = other.labels[theirs] != 0
        agree = annotated & (self.labels[ours] == other.labels[theirs])
        agree &= distances <= LAYOUT_TOLERANCE
        most = agree.any() and 2 * len(set(theirs[agree])) >= len(set(theirs[annotated]))
        found[theirs[agree | most]] = True
        return found
