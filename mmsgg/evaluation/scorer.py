"""Every score of a set of predictions. docs/metrics.md has the definitions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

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
from .subsets import predicate_groups, zero_shot_triplets

TOP_K = (20, 50, 100)
Scores = dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Record:
    """The match results of one image: under 2 KB, plus 32 bytes per ground-truth triplet."""

    triplets: np.ndarray  # (r, 3) subject class, object class, predicate
    ranks: np.ndarray  # (2, r) of the first match: one predicate per pair, and any number
    detections: open_images.Detections | None
    pairs: int  # that the predicted boxes can form


class Scorer:
    """Computes all scores in two steps: :meth:`match` per image, then :meth:`summarize`.

    Args:
        statistics: The counts of the whole training set, which define the zero-shot triplets and
            the frequency groups. Without them or the lists below, those recalls are None.
        openimages: Add the Open Images scores.
        details: Add recall by frequency group and by predicate, and the saturated shares.
        group_sizes: How many predicates the head and the body have; by default 8% and 24%.
        zero_shot: The zero-shot set as rows of subject, predicate and object names, or a JSON file
            that holds them.
        groups: The names of the predicates under 'head', 'body' and 'tail', or such a file.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        statistics: Statistics | None = None,
        openimages: bool = False,
        details: bool = True,
        group_sizes: Sequence[int] | None = None,
        zero_shot: Any = None,
        groups: Any = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.statistics = statistics
        self.openimages = openimages
        self.details = details
        self.zero_shot = None if zero_shot is None else zero_shot_triplets(zero_shot, vocabulary)
        self.groups: dict[str, np.ndarray] = {}
        if groups is not None:
            self.groups = predicate_groups(groups, vocabulary)
        elif statistics is not None:
            self.groups = frequency_groups(statistics.predicate_counts, group_sizes)

    def match(self, truth: SceneGraph, prediction: SceneGraph) -> Record | None:
        """Find the rank at which each ground-truth triplet of one image is first matched.

        Ranks are found with and without the graph constraint. An image without ground-truth
        relations gives None, and no score counts it.
        """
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
        """Reduce records to one flat dict, in percent. A score with nothing to average is None."""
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
        classes, predicates = len(self.vocabulary.classes), len(self.vocabulary.predicates)
        code = np.array([classes * predicates, predicates, 1])
        if self.zero_shot is not None:
            return np.isin(triplets @ code, self.zero_shot @ code)
        if self.statistics is None:
            return np.zeros(len(triplets), dtype=bool)
        return ~np.isin(triplets @ code, self.statistics.triplets[:, :3] @ code)

    def _details(self, recalls: np.ndarray, k: int) -> Scores:
        scores: Scores = dict.fromkeys(f'{group}-mR@{k}' for group in GROUPS)
        scores |= {f'{name}-mR@{k}': mean_recall(recalls[own]) for name, own in self.groups.items()}
        for name, recall in zip(self.vocabulary.predicates, recalls.tolist(), strict=True):
            scores[f'R@{k}/{name}'] = None if np.isnan(recall) else recall
        return scores
