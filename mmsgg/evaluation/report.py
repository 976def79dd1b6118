"""Scores as tables for the terminal."""

from prettytable import PrettyTable

from . import detection, open_images
from .scorer import TOP_K, Scores

ROWS = {
    'R': 'recall',
    'mR': 'mean recall over predicates',
    'F': 'harmonic mean of R and mR',
    'ng-R': 'R, any predicates per pair',
    'ng-mR': 'mR, any predicates per pair',
    'zR': 'R on triplets unseen in training',
    'head-mR': 'mR on frequent predicates',
    'body-mR': 'mR on middling predicates',
    'tail-mR': 'mR on rare predicates',
}
EXTRA_KEYS = (*open_images.KEYS, detection.KEY)


def format_scores(scores: Scores) -> str:
    """Format the scores as text tables, without per-predicate recall; '-' stands for None."""

    def cell(key: str) -> str:
        return '-' if scores[key] is None else f'{scores[key]:.2f}'

    table = PrettyTable(['%', *(f'@{k}' for k in TOP_K), 'meaning'], align='r')
    table.align['%'] = table.align['meaning'] = 'l'
    for name, meaning in ROWS.items():
        if f'{name}@{TOP_K[0]}' in scores:
            table.add_row([name, *(cell(f'{name}@{k}') for k in TOP_K), meaning])
    keys = [key for key in EXTRA_KEYS if key in scores]
    extra = PrettyTable(keys, align='r')
    if keys:
        extra.add_row([cell(key) for key in keys])
    parts = [str(part) for part in (table, extra) if part.rows]
    others = [
        f'{key}: {value}'
        for key, value in scores.items()
        if key not in EXTRA_KEYS and key.partition('@')[0] not in (*ROWS, 'saturated')
    ]
    return '\n'.join([*parts, *others, *score_notes(scores)])


def score_notes(scores: Scores) -> list[str]:
    """Return warnings about predicates absent from the ground truth, and saturated recall."""
    return [note for note in (_absence_note(scores), _saturation_note(scores)) if note]


def _absence_note(scores: Scores) -> str | None:
    recalls = [value for key, value in scores.items() if key.startswith(f'R@{TOP_K[0]}/')]
    if not 0 < (absent := recalls.count(None)) < len(recalls):
        return None
    return (
        f'{absent} of the {len(recalls)} predicates are absent from the true relations and count '
        f'0, so mR cannot exceed {100 * (1 - absent / len(recalls)):.1f}.'
    )


def _saturation_note(scores: Scores) -> str | None:
    """Say from which K on most images have no more pairs than that, if they do."""
    for k in TOP_K:
        if (share := scores.get(f'saturated@{k}') or 0) > 50:
            return (
                f'Recall is saturated from K = {k}: {share:.0f}% of the images have at most {k} '
                'pairs, so their ranking does not count.'
            )
    return None
