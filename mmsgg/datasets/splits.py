"""Dividing a dataset's images among the splits, and hiding some of its training relations."""

import logging
from collections.abc import Sequence

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.structures.image_keys import stable_hashes
from mmsgg.utils import InputError

SPLITS = ('train', 'val', 'test')
# An image's name gives it one of ten buckets. A split without a file takes this one.
BUCKETS, HELD_OUT_BUCKET = 10, {'test': 0, 'val': 1}
Splits = dict[str, GraphSet]


def hold_out(graphs: GraphSet, names: Sequence[str]) -> Splits:
    """Return 'train' and the splits ``names``, which take about a tenth of the images each.

    An image's split follows a hash of its name alone. Only where that leaves a split of a very
    small file without relations does it borrow one image from the largest.
    """
    if not names:
        return {'train': graphs}
    usable = _usable_images(graphs, names)
    hashes = stable_hashes(graphs.names.tolist())
    owners = np.zeros(len(graphs), dtype=int)
    for number, name in enumerate(names, 1):
        owners[hashes % BUCKETS == HELD_OUT_BUCKET[name]] = number
    usable = usable[np.argsort(hashes[usable])]
    while not (counts := np.bincount(owners[usable], minlength=len(names) + 1)).all():
        owners[usable[(owners[usable] == counts.argmax()).argmax()]] = counts.argmin()
    splits = {name: graphs.subset(owners == k) for k, name in enumerate(('train', *names))}
    held = ' and '.join(f'{len(splits[name]):,} for {name}' for name in names)
    logging.getLogger('mmsgg').warning(
        f'Of the {len(graphs):,} images of {graphs.source}, their names hold out {held}.'
    )
    return splits


def hold_out_by_position(graphs: GraphSet, names: Sequence[str]) -> Splits:
    """Return the splits on which models and runs of format 1 were trained."""
    if not names:
        return {'train': graphs}
    images = np.random.default_rng(0).permutation(_usable_images(graphs, names))
    count = min(max(round(0.1 * len(images)), 1), 5000)
    owners = np.zeros(len(graphs), dtype=int)
    owners[images[: count * len(names)]] = np.repeat(np.arange(1, len(names) + 1), count)
    return {name: graphs.subset(owners == k) for k, name in enumerate(('train', *names))}


def _usable_images(graphs: GraphSet, names: Sequence[str]) -> np.ndarray:
    # A file without relations can still train a detector.
    images = related if len(related := graphs.related_images()) else np.arange(len(graphs))
    if len(images) <= len(names):
        raise InputError(
            f'{graphs.source} has {len(images)} image(s) with relations. With no file for '
            f'{" or ".join(names)}, it needs at least {len(names) + 1}: one for each split.'
        )
    return images


def with_few_labels(graphs: GraphSet, share: float, seed: int) -> GraphSet:
    """Keep the relations of a share of the related images. A smaller share is part of a larger."""
    images = np.random.default_rng(seed).permutation(graphs.related_images())
    kept = np.isin(graphs.relation_images(), images[: max(round(share * len(images)), 1)])
    return graphs.with_relations(graphs.all_relations()[kept])


def with_pairs_hidden(graphs: GraphSet, share: float, seed: int) -> tuple[GraphSet, GraphSet]:
    """Return the images without the relations of a share of their pairs, and with only those."""
    relations = graphs.all_relations()
    codes, pairs = np.unique(relations @ [len(graphs.boxes), 1, 0], return_inverse=True)
    hidden = (np.random.default_rng(seed).permutation(len(codes)) < share * len(codes))[pairs]
    return graphs.with_relations(relations[~hidden]), graphs.with_relations(relations[hidden])
