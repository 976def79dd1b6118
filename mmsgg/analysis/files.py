"""``analysis.json``: the error analysis of one split. docs/metrics.md has its layout."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.evaluation.outcomes import TOP_K, Outcomes
from mmsgg.evaluation.scorer import Record, Scorer
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import Id

from .errors import CAUSES, THRESHOLDS, Diagnosis

FORMAT_VERSION = 1
ANALYSIS = 'analysis.json'
FIELDS = ('misses', 'confusion', 'precision', 'predicates', 'groups', 'images')


def analysis_of(
    scorer: Scorer, images: Iterable[tuple[Id, Record | None, Diagnosis | None]]
) -> dict[str, Any]:
    """Return the file's content, from each image's id, match record and diagnosis.

    An image without a record has no true relations, and is left out.
    """
    kept = [(id_, record, own) for id_, record, own in images if record and own]
    outcomes = scorer.outcomes([record for _, record, _ in kept])
    known = {name: own for name, own in outcomes.ranks.items() if not np.isnan(own).any()}
    causes = np.concatenate([np.empty(0, int), *(own.causes for *_, own in kept)])
    names, ranks, labels = dict(enumerate(outcomes.names)), known[''], list(CAUSES)
    rows: list[dict[str, Any]] = []
    confusion, stop = Counter[tuple[str, str | None]](), 0
    for image_id, record, diagnosis in kept:
        own = slice(stop, stop := stop + len(record.triplets))
        true = [names[p] for p in outcomes.predicates[own].tolist()]
        predicted = [names.get(p) for p in diagnosis.predicted.tolist()]
        confusion.update(zip(true, predicted, strict=True))
        missed = zip(np.isinf(ranks[own]).tolist(), diagnosis.causes.tolist(), strict=True)
        rows.append(
            {
                'image_id': image_id,
                **{f'R@{k}': 100 * np.count_nonzero(ranks[own] < k) / len(true) for k in TOP_K},
                'true': true,
                'predicted': predicted,
                'causes': [labels[cause] if miss else None for miss, cause in missed],
                'ranks': {f'{name}R': _ranks(values[own]) for name, values in known.items()},
                'subsets': {
                    f'{name}R': mask[own].tolist() for name, mask in outcomes.subsets.items()
                },
            }
        )
    misses = {}
    for k in TOP_K:
        counts = np.bincount(causes[ranks >= k], minlength=len(CAUSES)).tolist()
        misses[str(k)] = dict(zip(labels, counts, strict=True), recalled=int((ranks < k).sum()))
    return {
        'format_version': FORMAT_VERSION,
        'misses': misses,
        'confusion': [[*cell, count] for cell, count in confusion.most_common()],
        'precision': _precision([own.counts for *_, own in kept], len(ranks)),
        'predicates': list(outcomes.names),
        'groups': {f'{name}mR': [names[p] for p in own] for name, own in outcomes.groups.items()},
        'images': rows,
    }


def read_analysis(path: str | Path) -> dict[str, Any]:
    """Return the content of an ``analysis.json``; refuse any other file."""
    content = read_json(path)
    version = content.get('format_version') if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f'{path} needs a newer mmsgg.')
    if version != FORMAT_VERSION or any(field not in content for field in FIELDS):
        raise InputError(f'{path} is no error analysis, such as the {ANALYSIS} of a run.')
    return content


def read_outcomes(path: str | Path) -> tuple[list[Id], Outcomes]:
    """Return the image ids of an ``analysis.json``, and the outcomes that its scores came from."""
    content = read_analysis(path)
    images = content['images']

    def joined(field: str, kind: type) -> dict[str, np.ndarray]:
        return {
            key.removesuffix('R'): np.array([v for one in images for v in one[field][key]], kind)
            for key in images[0][field]
        }

    try:
        labels = {name: label for label, name in enumerate(content['predicates'])}
        return [image['image_id'] for image in images], Outcomes(
            tuple(content['predicates']),
            np.repeat(np.arange(len(images)), [len(image['true']) for image in images]),
            np.array([labels[name] for image in images for name in image['true']]),
            {key: np.nan_to_num(own, nan=np.inf) for key, own in joined('ranks', float).items()},
            joined('subsets', bool),
            {
                key.removesuffix('mR'): np.array([labels[name] for name in names], int)
                for key, names in content['groups'].items()
            },
        )
    except LookupError, TypeError, ValueError:
        raise InputError(f'{path} has no images, or damaged ones. Score the model again.') from None


def _ranks(values: np.ndarray) -> list[int | None]:
    return [None if rank == np.inf else int(rank) for rank in values.tolist()]


def _precision(counts: list[np.ndarray], true: int) -> list[dict[str, float | None]]:
    totals = sum(counts, np.zeros((3, len(THRESHOLDS)), int))
    return [
        dict(
            threshold=threshold,
            triplets=kept,
            precision=100 * right / kept if kept else None,
            recall=100 * recalled / true if true else None,
        )
        for threshold, kept, right, recalled in zip(
            THRESHOLDS.tolist(), *totals.tolist(), strict=True
        )
    ]
