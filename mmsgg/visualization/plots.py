"""Plots that compare finished runs. matplotlib alone draws them; no display is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

MARKERS = 'osD^vP*X<>'
MAX_PREDICATES = 100
# Names are users' text: a dollar sign in one is not mathematics.
plain_text = rc_context({'text.parse_math': False})


@dataclass(frozen=True)
class Result:
    """The runs of one config, at one K. Recalls are in percent.

    Attributes:
        head: The relation head. Results with the same one share a colour and a line.
        recalls: (runs, 2) R@K and mR@K.
        by_predicate: Mean recall over the runs, for the predicates of the test split.
        counts: Training relations of each predicate.
    """

    name: str
    head: str
    recalls: np.ndarray
    by_predicate: dict[str, float]
    counts: dict[str, int]


@plain_text
def plot_trade_off(results: Sequence[Result], k: int) -> Figure:
    """Mean recall against recall: better is up and to the right. Bars span the seeds."""
    figure = Figure((9, 5.5), layout='constrained')
    axes, points, names = figure.subplots(), [], []
    for number, head in enumerate(dict.fromkeys(result.head for result in results)):
        own, colour = [r for r in results if r.head == head], colormaps['tab10'](number % 10)
        means = np.array([result.recalls.mean(0) for result in own])
        axes.plot(*means[means[:, 0].argsort()].T, color=colour, alpha=0.3)
        for result, mean, marker in zip(own, means, cycle(MARKERS)):
            reach = np.abs([result.recalls.min(0) - mean, result.recalls.max(0) - mean])
            x, y = mean
            axes.errorbar(x, y, reach[:, 1:], reach[:, :1], 'none', ecolor=colour, elinewidth=0.8)
            points += axes.plot(x, y, marker, color=colour, markersize=8)
            names.append(result.name)
    axes.set(xlabel=f'R@{k} (%)', ylabel=f'mR@{k} (%)')
    axes.grid(alpha=0.3)
    figure.legend(points, names, loc='outside right upper', frameon=False)
    return figure


@plain_text
def plot_predicates(results: Sequence[Result], k: int) -> Figure:
    """Recall of the commonest tested predicates, over their training counts in the first result."""
    counts = results[0].counts
    tested = (name for name in counts if name in results[0].by_predicate)
    names = sorted(tested, key=lambda name: -counts[name])[:MAX_PREDICATES]
    figure = Figure((max(9, 0.2 * len(names) + 2), 6), layout='constrained')
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    places, width = np.arange(len(names)), 0.8 / len(results)
    bars = [
        top.bar(
            places - 0.4 + (i + 0.5) * width,
            [result.by_predicate.get(name, np.nan) for name in names],
            width,
        )
        for i, result in enumerate(results)
    ]
    top.set(ylabel=f'R@{k} (%)', ylim=(0, 100), xlim=(-1, len(names)), axisbelow=True)
    top.grid(axis='y', alpha=0.3)
    labels = [result.name for result in results]
    figure.legend(bars, labels, loc='outside upper center', ncols=4, frameon=False)
    bottom.bar(places, [counts[name] for name in names], color='0.6')
    bottom.set(ylabel='training\nrelations', yscale='log')
    bottom.yaxis.set_major_formatter('{x:,g}')
    bottom.yaxis.set_minor_formatter('')
    bottom.set_xticks(places, names, rotation=60, ha='right', rotation_mode='anchor')
    return figure
