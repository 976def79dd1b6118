"""An error analysis, cut down to what fits on the report's page."""

from collections import Counter
from typing import Any

from mmsgg.analysis.errors import CAUSES
from mmsgg.evaluation.outcomes import TOP_K

from .charts import line_chart

MAX_PREDICATES, MAX_IMAGES = 20, 20


def error_tables(analysis: dict[str, Any]) -> dict[str, Any] | None:
    """Return what the template shows of an ``analysis.json``; None if that has no images."""
    if not (images := analysis['images']):
        return None
    total, score = sum(len(image['true']) for image in images), f'R@{TOP_K[-1]}'
    worst = sorted(images, key=lambda image: (image[score], -len(image['true'])))[:MAX_IMAGES]
    curves = {
        name: [
            (row['threshold'], row[name]) for row in analysis['precision'] if row[name] is not None
        ]
        for name in ('precision', 'recall')
    }
    return dict(
        total=total,
        images=len(images),
        causes={
            cause: (meaning, [100 * analysis['misses'][str(k)][cause] / total for k in TOP_K])
            for cause, meaning in ({'recalled': 'among the K best'} | CAUSES).items()
        },
        confusion=_confusion(analysis['confusion']),
        chart=line_chart('Triplets that reach a score (%)', curves, 'threshold'),
        worst=[image | {'causes': Counter(image['causes'])} for image in worst],
    )


def _confusion(cells: list[list[Any]]) -> dict[str, Any]:
    """Return the commonest true predicates as ``names``, and ``rows`` of counts.

    A row and a column follow for all other predicates, and a column for pairs without a prediction.
    """
    totals = Counter[str]()
    for true, _, count in cells:
        totals[true] += count
    names = [name for name, _ in totals.most_common(MAX_PREDICATES)]
    places = {name: place for place, name in enumerate(names)} | {None: len(names) + 1}
    rows = [[0] * (len(names) + 2) for _ in range(len(names) + (len(totals) > len(names)))]
    for true, predicted, count in cells:
        rows[places.get(true, len(names))][places.get(predicted, len(names))] += count
    return dict(names=names, rows=rows)
