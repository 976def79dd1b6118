"""Which images a saved model has seen, and so which it may be tested on."""

from pathlib import Path

import numpy as np

from mmsgg.datasets import SceneGraphDataset
from mmsgg.structures import GraphSet, ImageKeys, Statistics
from mmsgg.utils import InputError

from .checkpoint import Checkpoint


def seen_images(saved: Checkpoint, dataset: SceneGraphDataset) -> ImageKeys | None:
    """Return the images that the model was trained or validated on, if they can be told.

    A file of format 1 does not record them. If its counts are those that the old division of this
    dataset gives, then that is what it was trained on.
    """
    if saved.seen is not None or dataset.has_test_file():
        return saved.seen
    earlier = dataset.divided_by_position()
    try:
        counts = Statistics.of(earlier.split('train').relabelled(saved.vocabulary, 'the model'))
    except InputError:
        return None
    same = np.array_equal(counts.triplets, saved.statistics.triplets) and np.array_equal(
        counts.overlaps, saved.statistics.overlaps
    )
    return earlier.training_keys if same else None


def unseen_images(saved: Checkpoint, dataset: SceneGraphDataset, path: str | Path) -> GraphSet:
    """Return the images of ``dataset`` to test the model at ``path`` on."""
    if (seen := seen_images(saved, dataset)) is None and not dataset.is_meant_for_testing():
        raise InputError(
            f'{path} is of format 1, which does not record the images that it was trained on, and '
            f'{dataset.checked("train").source} is not the unchanged file that it was trained on. '
            'Give that file, with the labelled_share and seed of the run; or, if this one holds '
            'only other images, name it test.json.'
        )
    return dataset.test_images(seen)
