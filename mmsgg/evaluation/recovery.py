"""Pseudo-labels against relations that were hidden from training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

FORMAT_VERSION = 1
COUNTS = ('hidden', 'pseudo_labels', 'on_hidden_pairs', 'right')


def recovery(hidden: np.ndarray, given: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """Compare (r, 3) hidden relations with (k, 3) pseudo-labels, which give a pair one at most.

    Returns:
        For ``all`` and for each of the ``predicates``: the ``COUNTS``; ``recall``, the percentage
        of the hidden that came back; ``precision``, that of the right among those on hidden pairs.
        Other pseudo-labels cannot be judged. ``all`` has ``mean_recall``, over predicates, too.
    """
    hidden = np.unique(hidden, axis=0)
    code = [max(hidden.max(initial=0), given.max(initial=0)) + 1, 1, 0]
    ours, theirs = given @ code, hidden @ code
    right = np.isin(ours * len(names) + given[:, 2], theirs * len(names) + hidden[:, 2])
    groups = hidden, given, given[np.isin(ours, theirs)], given[right]
    counts = np.array([np.bincount(rows[:, 2], minlength=len(names)) for rows in groups])
    rows = {name: _row(own) for name, own in zip(names, counts.T, strict=True)}
    recalls = [row['recall'] for row in rows.values() if row['hidden']]
    overall = _row(counts.sum(1)) | {'mean_recall': float(np.mean(recalls)) if recalls else None}
    return {'format_version': FORMAT_VERSION, 'all': overall, 'predicates': rows}


def _row(counts: np.ndarray) -> dict[str, Any]:
    row = dict(zip(COUNTS, counts.tolist(), strict=True))
    for name, whole in (('recall', 'hidden'), ('precision', 'on_hidden_pairs')):
        row[name] = 100 * row['right'] / row[whole] if row[whole] else None
    return row
