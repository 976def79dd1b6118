"""The few faulty records that published datasets have. They are mended or left out, and counted.

Many faults of one kind mean a wrong file, and stay an error.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.utils.errors import collecting, report
from mmsgg.utils.records import parse_records

# Faults are strays up to this number, or up to this share of the records.
MAX_COUNT, MAX_SHARE = 3, 0.01
# A recorded size within so many pixels of the file's is a rounding fault.
SIZE_TOLERANCE = 2


def _are_strays(count: int, total: int) -> bool:
    return count < total and count <= max(MAX_COUNT, MAX_SHARE * total)


def parse_images[T](
    source: Path, section: str, records: Iterable[Any], parse: Callable[[dict[str, Any]], T]
) -> list[T]:
    """Like ``parse_records``, but leave out a few images whose records cannot be read."""
    parsed: list[T] = []
    with collecting(faults := list[str]()):
        parsed = parse_records(source, section, records, parse)
    if faults and _are_strays(len(faults), len(faults) + len(parsed)):
        logging.getLogger('mmsgg').warning(
            f'Left out {len(faults):,} image(s) with a faulty record. The first: {faults[0]}'
        )
        return parsed
    for fault in faults:
        report(fault)
    return parsed


def mend_annotations(graphs: GraphSet) -> GraphSet:
    """Turn round the boxes that end before they start, and leave out relations with no box."""
    start, end = graphs.boxes[:, :2], graphs.boxes[:, 2:]
    if (backwards := (end < start).any(1)).any():
        images = graphs.box_images()[backwards]
        _count(graphs, images, len(start), 'box(es) with a negative size', 'turned round')
        graphs = replace(graphs, boxes=np.hstack([np.minimum(start, end), np.maximum(start, end)]))
    images, ends = graphs.relation_images(), graphs.relations[:, :2]
    if (loose := ((ends < 0) | (ends >= np.diff(graphs.box_offsets)[images, None])).any(1)).any():
        _count(graphs, images[loose], len(ends), 'relation(s) with a missing box', 'left out')
        graphs = graphs.with_relations(graphs.all_relations()[~loose])
    return graphs


def mend_sizes(graphs: GraphSet, headers: np.ndarray) -> GraphSet:
    """Take the size of an image's file, by its (N, 3) header, where the record is slightly off.

    A few images of quite another size are left out. If there are many, all stay: a model that
    reads no pixels can use them, and any other is refused.
    """
    stored, turned = headers[:, :2], headers[:, 2] == 1
    off, off_turned = (np.abs(sizes - graphs.sizes).max(1) for sizes in (stored, stored[:, ::-1]))
    turned &= off_turned < off
    true = np.where(turned[:, None], stored[:, ::-1], stored)
    off = np.where(turned, off_turned, off) * stored.all(1)
    if (slightly := (off > 0) & (off <= SIZE_TOLERANCE)).any():
        _warn(graphs, np.flatnonzero(slightly), 'size(s) off by a pixel or two', 'mended')
        graphs = replace(graphs, sizes=np.where(slightly[:, None], true, graphs.sizes))
    if (far := off > SIZE_TOLERANCE).any() and _are_strays(int(far.sum()), len(graphs)):
        _warn(graphs, np.flatnonzero(far), 'image(s) of another size than recorded', 'left out')
        graphs = graphs.subset(~far)
    return graphs


def _count(graphs: GraphSet, images: np.ndarray, total: int, kind: str, remedy: str) -> None:
    if _are_strays(len(images), total):
        _warn(graphs, images, kind, remedy)
    else:
        report(
            f'{graphs.source} has {len(images):,} {kind} among {total:,}, the first in image '
            f'{graphs.image_ids[images[0]]}. That is too many to be strays: check its format.'
        )


def _warn(graphs: GraphSet, images: np.ndarray, kind: str, remedy: str) -> None:
    logging.getLogger('mmsgg').warning(
        f'{graphs.source}: {remedy} {len(images):,} {kind}, the first in image '
        f'{graphs.image_ids[images[0]]}.'
    )
