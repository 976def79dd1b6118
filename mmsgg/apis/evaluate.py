import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.analysis.errors import Diagnosis, diagnose
from mmsgg.analysis.files import analysis_of
from mmsgg.datasets import read_coco
from mmsgg.evaluation import Scorer
from mmsgg.evaluation import detection as objects
from mmsgg.evaluation.matching import IOU_THRESHOLD, box_iou
from mmsgg.evaluation.scorer import Record, Scores
from mmsgg.io.predictions import read_predictions
from mmsgg.structures import GraphSet, SceneGraph, Statistics, Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError, write_json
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
    zero_shot: Any = None,
    groups: Any = None,
    vrd: bool = False,
    novel: Any = None,
    analysis: str | Path | None = None,
) -> Scores:
    """Score a prediction file against a COCO file with relations. No image is read.

    Args:
        train_annotations: The training split, for zero-shot and group recalls.
        openimages: Add the Open Images scores.
        detection: Add the mAP of the objects.
        zero_shot: The zero-shot set, as ``ScoreOptions`` takes it.
        groups: The head, body and tail predicates, likewise.
        vrd: Add the scores of Stanford VRD.
        novel: The novel predicates and classes, likewise; this adds the base and novel scores.
        analysis: Where to write the error analysis, as JSON.

    Returns:
        The scores of docs/metrics.md, in percent. An image without a prediction scores 0.
    """
    truth = read_coco(annotations)
    statistics = None
    if train_annotations is not None:
        statistics = _statistics(read_coco(train_annotations), truth.vocabulary)
    lists = dict(zero_shot=zero_shot, groups=groups, novel=novel)
    scorer = Scorer(truth.vocabulary, statistics, openimages=openimages, vrd=vrd, **lists)
    index = {as_id(image_id): i for i, image_id in enumerate(truth.image_ids.tolist())}

    found: dict[Id, objects.Matches] = {}
    diagnoses: dict[Id, Diagnosis] = {}

    def match(image_id: Id, prediction: SceneGraph) -> Record | None:
        if image_id not in index:
            raise ValueError(f'{annotations} has no such image')
        graph = truth[index[image_id]].graph
        if (vrd or analysis) and prediction.given_pairs is not None:
            _check_given(graph, prediction)
        if analysis:
            diagnoses[image_id] = diagnose(graph, prediction)
        if detection:
            found[image_id] = objects.match(graph, prediction)
        return scorer.match(graph, prediction)

    files = PathIndex(truth.names.tolist(), truth.paths.tolist())

    def id_of_file(name: str) -> Id | None:
        return None if (row := files.find(name)) is None else truth[row].image_id

    records = read_predictions(predictions, truth.vocabulary, match, id_of_file)
    absent = {image_id: match(image_id, _NOTHING) for image_id in index.keys() - records.keys()}
    if count := sum(record is not None for record in absent.values()):
        logging.getLogger('mmsgg').warning(
            '%s lacks %d of the images with relations; they score 0.', predictions, count
        )
    records |= absent
    if analysis:
        content = analysis_of(scorer, ((i, records[i], diagnoses[i]) for i in index))
        write_json(analysis, content, indent=None)
    scores = scorer.summarize(records[image_id] for image_id in index)
    return scores | (objects.summarize([found[i] for i in index]) if detection else {})


def _check_given(truth: SceneGraph, prediction: SceneGraph) -> None:
    """Refuse ``given_pairs`` whose indices are not those of the annotated objects."""
    if (
        not np.array_equal(truth.labels, prediction.labels)
        or (box_iou(truth.boxes, prediction.boxes) < IOU_THRESHOLD).any()
    ):
        raise ValueError(
            'it has "given_pairs", so its boxes and labels must be the annotated ones, in order'
        )


def _statistics(train: GraphSet, target: Vocabulary) -> Statistics:
    """Count the training triplets that can be written in the ``target`` vocabulary."""
    if not len(train.relations):
        raise InputError(f'{train.source} has no relations, so it cannot be the training set.')
    own = train.vocabulary
    labels = find_names(own.classes, target.classes), find_names(own.predicates, target.predicates)
    counts = np.zeros(len(target.predicates), dtype=np.int64)
    counts[labels[1][labels[1] >= 0]] = train.predicate_counts()[labels[1] >= 0]
    return replace(Statistics.of(train.with_labels(target, *labels)), predicate_counts=counts)
