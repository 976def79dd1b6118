"""Every score of a set of predictions. docs/metrics.md has the definitions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmsgg.structures import SceneGraph, Statistics, Vocabulary

from . import open_images, vrd
from .matching import first_hits, overlaps, rank_triplets
from .outcomes import TOP_K, Outcomes
from .recall import GROUPS, frequency_groups, harmonic_mean
from .subsets import novel_labels, predicate_groups, zero_shot_triplets

Scores = dict[str, float | None]


@dataclass(frozen=True, slots=True)
class Record:
    """The match results of one image: under 2 KB, plus up to 56 bytes per ground-truth triplet."""

    triplets: np.ndarray  # (r, 3) subject class, object class, predicate
    ranks: np.ndarray  # (protocols, r) of the first match, as in Outcomes
    detections: open_images.Detections | None
    pairs: int  # that the predicted boxes can form


@dataclass(eq=False)
class ScoreOptions:
    """Which scores to compute. Each list of names may also be a JSON file that holds it.

    Args:
        openimages: Add the Open Images scores.
        details: Add recall by frequency group and by predicate, and the saturated shares.
        group_sizes: How many predicates the head and the body have; by default 8% and 24%.
        zero_shot: The zero-shot set, as rows of subject, predicate and object names.
        groups: The names of the predicates under 'head', 'body' and 'tail'.
        vrd: Add the scores of Stanford VRD.
        novel: The novel 'predicates' and 'classes' of an open-vocabulary benchmark; this adds the
            base and novel scores.
    """

    openimages: bool = False
    details: bool = True
    group_sizes: Sequence[int] | None = None
    zero_shot: Any = None
    groups: Any = None
    vrd: bool = False
    novel: Any = None


class Scorer:
    """Computes all scores in two steps: :meth:`match` per image, then :meth:`summarize`.

    Args:
        statistics: The counts of the whole training set, which define the zero-shot triplets and
            the frequency groups. Without them or lists in ``options``, those recalls are None.
        options: Those of :class:`ScoreOptions`.
    """

    def __init__(
        self, vocabulary: Vocabulary, statistics: Statistics | None = None, **options: Any
    ) -> None:
        self.vocabulary, self.statistics = vocabulary, statistics
        self.options = own = ScoreOptions(**options)
        self.protocols = ('', 'ng-', *(vrd.PROTOCOLS if own.vrd else ()))
        self.zero_shot = None
        if own.zero_shot is not None:
            self.zero_shot = zero_shot_triplets(own.zero_shot, vocabulary)
        self.novel = None if own.novel is None else novel_labels(own.novel, vocabulary)
        self.groups = {group: np.empty(0, int) for group in GROUPS}
        if own.groups is not None:
            self.groups |= predicate_groups(own.groups, vocabulary)
        elif statistics is not None:
            self.groups = frequency_groups(statistics.predicate_counts, own.group_sizes)

    def match(self, truth: SceneGraph, prediction: SceneGraph) -> Record | None:
        """Find the rank at which each ground-truth triplet of one image is first matched.

        Ranks are found with and without the graph constraint. An image without ground-truth
        relations gives None, and no score counts it.
        """
        if not len(truth.relations):
            return None
        order, places = rank_triplets(prediction)
        selections = [order[places == 0], order]
        if self.options.openimages:
            confident = prediction.relation_scores[order] > open_images.MIN_SCORE
            selections.append(order[confident & (places < open_images.PREDICATES_PER_PAIR)])
        selections = [rows[: max(TOP_K)] for rows in selections]
        rows = np.unique(np.concatenate(selections))
        overlap = overlaps(truth, prediction, rows)
        chosen = [overlap[:, np.searchsorted(rows, selection)] for selection in selections]
        detections = None
        if self.options.openimages:
            kept = selections[2]
            scores, predicates = prediction.relation_scores[kept], prediction.relations[kept, 2]
            detections = open_images.detect(scores, predicates, chosen[2])
        ranks = np.stack([first_hits(chosen[0][0]), first_hits(chosen[1][0])])
        if self.options.vrd:
            ranks = np.vstack([ranks, vrd.match(truth, prediction, chosen[:2])])
        return Record(truth.triplets(), ranks, detections, math.perm(len(prediction.boxes), 2))

    def summarize(self, records: Iterable[Record | None]) -> Scores:
        """Reduce records to one flat dict, in percent. A score with nothing to average is None."""
        kept = [record for record in records if record is not None]
        outcomes = self.outcomes(kept)
        recalls = outcomes.recalls(by_predicate=self.options.details)
        scores = {key: recall.value() for key, recall in recalls.items()}
        for k in TOP_K:
            scores[f'F@{k}'] = harmonic_mean(scores[f'R@{k}'], scores[f'mR@{k}'])
            if self.options.details:
                saturated = [0 < record.pairs <= k for record in kept]
                scores[f'saturated@{k}'] = 100 * float(np.mean(saturated)) if kept else None
        if self.options.openimages:
            detections = [record.detections for record in kept if record.detections is not None]
            scores |= open_images.summarize(detections, outcomes.predicates)
        return dict(sorted(scores.items(), key=lambda item: '/' in item[0]))

    def outcomes(self, records: Sequence[Record]) -> Outcomes:
        """Join the records of all images, and mark the subsets that have scores of their own."""
        triplets = np.concatenate([np.empty((0, 3), int), *(one.triplets for one in records)])
        ranks = np.hstack([np.empty((len(self.protocols), 0)), *(one.ranks for one in records)])
        images = np.repeat(np.arange(len(records)), [len(one.triplets) for one in records])
        names, subsets = self.vocabulary.predicates, {'z': self._unseen(triplets)}
        groups = {f'{name}-': own for name, own in self.groups.items() if self.options.details}
        if self.novel is not None:
            classes, predicates = self.novel['classes'], self.novel['predicates']
            ends, middle = np.isin(triplets[:, :2], classes), np.isin(triplets[:, 2], predicates)
            subsets['base-'] = ~ends.any(1) & ~middle
            if len(predicates):
                subsets['novel-'] = middle
                groups |= {'base-': np.setdiff1d(range(len(names)), predicates)}
                groups |= {'novel-': predicates}
            if len(classes):
                subsets['novel-obj-'] = ends.all(1)
        by_protocol = dict(zip(self.protocols, ranks, strict=True))
        return Outcomes(names, images, triplets[:, 2], by_protocol, subsets, groups)

    def _unseen(self, triplets: np.ndarray) -> np.ndarray:
        classes, predicates = len(self.vocabulary.classes), len(self.vocabulary.predicates)
        code = np.array([classes * predicates, predicates, 1])
        if self.zero_shot is not None:
            return np.isin(triplets @ code, self.zero_shot @ code)
        if self.statistics is None:
            return np.zeros(len(triplets), dtype=bool)
        return ~np.isin(triplets @ code, self.statistics.triplets[:, :3] @ code)
