"""What a model knows of its data: from the dataset, or from a checkpoint that it starts from."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mmsgg.registry import MODELS
from mmsgg.structures import DatasetMeta, ImageKeys, Statistics
from mmsgg.utils import InputError

from .base import SceneGraphDataset
from .sources import Source, open_source

if TYPE_CHECKING:
    from mmsgg.io.checkpoint import Checkpoint


def load_meta(
    dataset: Source | None = None,
    checkpoint: str | None = None,
    testing: bool = False,
    overlapping: bool = False,
) -> DatasetMeta:
    """Return the vocabulary, the statistics and the seen images of a run.

    Args:
        dataset: The config of the run's dataset.
        checkpoint: The model that it starts from, or tests. Its images count as seen.
        testing: Take everything from the checkpoint, and read no training file.
        overlapping: Count only relations between boxes that overlap. The full statistics, by which
            predictions are scored, still count all.
    """
    if dataset is None or (testing and checkpoint is None):
        raise InputError(
            "A model needs the vocabulary of a dataset or a checkpoint. Give mmengine's Runner the "
            "config.py of a stage, or build the whole config's runner with RUNNERS.build(cfg)."
        )
    source = open_source(dataset)
    if (key := (checkpoint, testing, overlapping)) not in source.metas:
        meta = _read_meta(source, checkpoint, testing)
        if overlapping and len(source.split('train').relations):
            meta = replace(meta, statistics=Statistics.of_overlapping(source.split('train')))
        source.metas[key] = meta
    return source.metas[key]


def _read_meta(source: SceneGraphDataset, checkpoint: str | None, testing: bool) -> DatasetMeta:
    from mmsgg.io.checkpoint import Checkpoint

    saved = None if checkpoint is None else Checkpoint.read(checkpoint, weights=False)
    if saved is not None and (testing or not source.split('train').vocabulary.classes):
        seen = _required_seen(saved, source, str(checkpoint)) if testing else saved.seen
        full = saved.full_statistics or saved.statistics
        if testing and getattr(MODELS.get(saved.config['type']), 'open_vocabulary', False):
            # It takes the names of the file that it is tested on, and has no counts for those.
            own = source.test_images(None).vocabulary
            if not own.has_names_of(saved.vocabulary):
                return DatasetMeta(own, none := Statistics.empty(own), none, seen)
            return DatasetMeta(own, saved.statistics, full, seen)
        return DatasetMeta(saved.vocabulary, saved.statistics, full, seen)
    train, seen = source.split('train'), source.training_keys
    if saved is not None and (earlier := seen_images(saved, source)) is not None:
        seen |= earlier
    related = len(train.related_images())
    return DatasetMeta(train.vocabulary, source.statistics, source.full_statistics, seen, related)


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


def _required_seen(saved: Checkpoint, dataset: SceneGraphDataset, path: str) -> ImageKeys | None:
    if (seen := seen_images(saved, dataset)) is None and not dataset.is_meant_for_testing():
        raise InputError(
            f'{path} is of format 1, which does not record the images that it was trained on, and '
            f'{dataset.checked("train").source} is not the unchanged file that it was trained on. '
            'Give that file, with the labelled_share and seed of the run; or, if this one holds '
            'only other images, name it test.json.'
        )
    return seen
