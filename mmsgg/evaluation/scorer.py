"""Every score of a set of predictions. docs/metrics.md has the definitions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mmsgg.structures import SceneGraph, Statistics, Vocabulary

from . import open_images
from .matching import first_hits, overlaps, rank_triplets
from .recall import (
    GROUPS,
    frequency_groups,
    harmonic_mean,
    image_mean,
    mean_recall,
    predicate_recalls,
)

TOP_K = (20, 50, 100)
Scores = dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Record:
    """All that is kept of one image: under 2 KB, and 32 bytes for each of its r true triplets."""

    triplets: np.ndarray  # (r, 3) subject class, object class, predicate
    ranks: np.ndarray  # (2, r) of the first match: one predicate per pair, and any number
    detections: open_images.Detections | None
    pairs: int  # that the predicted boxes can form


class Scorer:
    """Reduces each image to a small record with :meth:`match`, and records to scores.

    Args:
        statistics: Of the training set. Without them, zero-shot and group recalls are None.
        openimages: Add the Open Images scores.
        details: Add recall by frequency group and by predicate, and the saturated shares.
        group_sizes: How many predicates the head and the body have; by default 8% and 24%.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        statistics: Statistics | None = None,
        openimages: bool = False,
        details: bool = True,
        group_sizes: Sequence[int] | None = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.statistics = statistics
        self.openimages = openimages
        self.details = details
        self.group_sizes = group_sizes

    def match(self, truth: SceneGraph, prediction: SceneGraph) -> Record | None:
        """Return None for an image without true relations, which no score counts."""
        if not len(truth.relations):
            return None
        order, places = rank_triplets(prediction)
        selections = [order[places == 0], order]
        if self.openimages:
            confident = prediction.relation_scores[order] > open_images.MIN_SCORE
            selections.append(order[confident & (places < open_images.PREDICATES_PER_PAIR)])
        selections = [rows[: max(TOP_K)] for rows in selections]
        rows = np.unique(np.concatenate(selections))
        overlap = overlaps(truth, prediction, rows)
        chosen = [overlap[:, np.searchsorted(rows, selection)] for selection in selections]
        detections = None
        if self.openimages:
            kept = selections[2]
            scores, predicates = prediction.relation_scores[kept], prediction.relations[kept, 2]
            detections = open_images.detect(scores, predicates, chosen[2])
        ranks = np.stack([first_hits(chosen[0][0]), first_hits(chosen[1][0])])
        return Record(truth.triplets(), ranks, detections, math.perm(len(prediction.boxes), 2))

    def summarize(self, records: Iterable[Record | None]) -> Scores:
        """Return one flat dict, in percent. A score with nothing to average is None."""
        kept = [record for record in records if record is not None]
        triplets = np.concatenate([np.empty((0, 3), int), *(record.triplets for record in kept)])
        ranks = np.hstack([np.empty((2, 0)), *(record.ranks for record in kept)])
        images = np.repeat(np.arange(len(kept)), [len(record.triplets) for record in kept])
        unseen = self._unseen(triplets)

        scores: Scores = {}
        details: Scores = {}
        for k in TOP_K:
            for prefix, hits in zip(('', 'ng-'), ranks < k, strict=True):
                recalls = predicate_recalls(
                    hits, images, triplets[:, 2], len(self.vocabulary.predicates)
                )
                scores[f'{prefix}R@{k}'] = image_mean(hits, images)
                scores[f'{prefix}mR@{k}'] = mean_recall(recalls)
                if self.details and not prefix:
                    details |= self._details(recalls, k)
            if self.details:
                saturated = [0 < record.pairs <= k for record in kept]
                details[f'saturated@{k}'] = 100 * float(np.mean(saturated)) if kept else None
            scores[f'F@{k}'] = harmonic_mean(scores[f'R@{k}'], scores[f'mR@{k}'])
            scores[f'zR@{k}'] = image_mean(ranks[0, unseen] < k, images[unseen])
        if self.openimages:
            detections = [record.detections for record in kept if record.detections is not None]
            scores |= open_images.summarize(detections, triplets[:, 2])
        return scores | details

    def _unseen(self, triplets: np.ndarray) -> np.ndarray:
        if self.statistics is None:
            return np.zeros(len(triplets), dtype=bool)
        classes, predicates = len(self.vocabulary.classes), len(self.vocabulary.predicates)
        code = np.array([classes * predicates, predicates, 1])
        return ~np.isin(triplets @ code, self.statistics.triplets[:, :3] @ code)

    def _details(self, recalls: np.ndarray, k: int) -> Scores:
        scores: Scores = dict.fromkeys(f'{group}-mR@{k}' for group in GROUPS)
        if self.statistics is not None:
            groups = frequency_groups(self.statistics.predicate_counts, self.group_sizes)
            scores |= {f'{name}-mR@{k}': mean_recall(recalls[own]) for name, own in groups.items()}
        for name, recall in zip(self.vocabulary.predicates, recalls.tolist(), strict=True):
            scores[f'R@{k}/{name}'] = None if np.isnan(recall) else recall
        return scores
