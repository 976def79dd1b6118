import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmsgg.datasets import read_coco
from mmsgg.evaluation import Scorer, read_predictions
from mmsgg.evaluation import detection as objects
from mmsgg.evaluation.scorer import Record, Scores
from mmsgg.structures import GraphSet, SceneGraph, Statistics, Vocabulary
from mmsgg.utils import InputError
from mmsgg.utils.paths import PathIndex
from mmsgg.utils.records import Id, as_id

_NOTHING = SceneGraph(
    np.empty((0, 4)), np.empty(0, int), np.empty((0, 3), int), np.empty(0), np.empty(0)
)


def evaluate(
    annotations: str | Path,
    predictions: str | Path,
    train_annotations: str | Path | None = None,
    openimages: bool = False,
    detection: bool = False,
) -> Scores:
    """Score a prediction file against a COCO file with relations. No image is read.

    Args:
        train_annotations: The training split, for zero-shot and group recalls.
        openimages: Add the Open Images scores.
        detection: Add the mAP of the objects.

    Returns:
        The scores of docs/metrics.md, in percent. An image without a prediction scores 0.
    """
    truth = read_coco(annotations)
    statistics = None
    if train_annotations is not None:
        statistics = _statistics(read_coco(train_annotations), truth.vocabulary)
    scorer = Scorer(truth.vocabulary, statistics, openimages)
    index = {as_id(image_id): i for i, image_id in enumerate(truth.image_ids.tolist())}

    found: dict[Id, objects.Matches] = {}

    def match(image_id: Id, prediction: SceneGraph) -> Record | None:
        if image_id not in index:
            raise ValueError(f'{annotations} has no such image')
        graph = truth[index[image_id]].graph
        if detection:
            found[image_id] = objects.match(graph, prediction)
        return scorer.match(graph, prediction)

    files = PathIndex(truth.paths.tolist())

    def id_of_file(name: str) -> Id | None:
        return None if (row := files.find(name)) is None else truth[row].image_id

    records = read_predictions(predictions, truth.vocabulary, match, id_of_file)
    absent = {image_id: match(image_id, _NOTHING) for image_id in index.keys() - records.keys()}
    if count := sum(record is not None for record in absent.values()):
        logging.getLogger('mmsgg').warning(
            '%s lacks %d of the images with relations; they score 0.', predictions, count
        )
    records |= absent
    scores = scorer.summarize(records[image_id] for image_id in index)
    return scores | (objects.summarize([found[i] for i in index]) if detection else {})


def _statistics(train: GraphSet, target: Vocabulary) -> Statistics:
    """Count the training triplets that can be written in the ``target`` vocabulary."""
    if not len(train.relations):
        raise InputError(f'{train.source} has no relations, so it cannot be the training set.')
    own = train.vocabulary
    wider = replace(
        target,
        classes=target.classes + tuple(n for n in own.classes if n not in target.classes),
        predicates=target.predicates
        + tuple(n for n in own.predicates if n not in target.predicates),
    )
    full = Statistics.of(train.relabelled(wider, 'the annotations'))
    classes, predicates = len(target.classes), len(target.predicates)
    return Statistics(
        triplets=full.triplets[(full.triplets[:, :3] < (classes, classes, predicates)).all(1)],
        overlaps=full.overlaps[:classes, :classes],
        predicate_counts=full.predicate_counts[:predicates],
    )
