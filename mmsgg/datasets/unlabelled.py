"""Images for self-training whose relations nobody has annotated."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError

from .base import SceneGraphDataset
from .formats.coco import CocoDataset
from .formats.image_folder import ImageFolderDataset


def unlabelled_images(source: str | bool, dataset: SceneGraphDataset, detects: bool) -> GraphSet:
    """Return them without relations, and with the classes of ``dataset``. There may be none.

    Args:
        source: A COCO file or a folder of images; True for the training images without relations.
        detects: Whether the model finds its own boxes. If not, an image needs two.
    """
    train = dataset.split('train')
    if source is True:
        graphs = train.select(np.setdiff1d(np.arange(len(train)), train.related_images()))
    else:
        graphs = _read(Path(str(source)).expanduser(), dataset, detects)
        graphs = dataset.without_held_out(graphs)
    graphs = graphs.with_relations(graphs.relations[:0])
    if detects:
        return replace(graphs.without_objects(), vocabulary=train.vocabulary)
    graphs = _with_classes_of(train, graphs)
    graphs = graphs.subset(np.diff(graphs.box_offsets) > 1)
    if source is not True and not len(graphs):
        raise InputError(
            f'{source} has no image, besides those of validation and test, with two boxes of the '
            f'classes of {train.source}. Classes are matched by name.'
        )
    return graphs


def _read(path: Path, dataset: SceneGraphDataset, detects: bool) -> GraphSet:
    if not path.exists():
        raise InputError(f'The unlabelled images {path} do not exist.')
    if path.is_dir() and not detects:
        raise InputError(
            f'The images in {path} have no boxes, so they need a model that finds some: '
            '--task sgdet --detector owlvit. Otherwise, name a COCO file.'
        )
    kind = ImageFolderDataset if path.is_dir() else CocoDataset
    return kind(str(path), str(dataset.cache_dir)).checked('train')


def _with_classes_of(train: GraphSet, graphs: GraphSet) -> GraphSet:
    names = graphs.vocabulary.classes
    labels = find_names(names, train.vocabulary.classes)[graphs.labels]
    if not (known := labels >= 0).all():
        logging.getLogger('mmsgg').warning(
            f'{graphs.source}: left out {(~known).sum():,} of {len(known):,} boxes, whose classes '
            f'{train.source} lacks, such as {names[graphs.labels[known.argmin()]]!r}.'
        )
    return replace(graphs, vocabulary=train.vocabulary, labels=labels).with_boxes(known)
