"""Scores as tables for the terminal."""

from prettytable import PrettyTable

from . import detection, open_images
from .outcomes import TOP_K
from .scorer import Scores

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
    'base-R': 'R on triplets without a novel name',
    'base-mR': 'mR on base predicates',
    'novel-R': 'R on novel predicates',
    'novel-mR': 'mR on novel predicates',
    'novel-obj-R': 'R between objects of novel classes',
    'vrd-pred-R': 'VRD: pooled recall on given pairs',
    'vrd-pred-ng-R': 'the same, any predicates per pair',
    'vrd-phrase-R': 'VRD: pooled recall of union boxes',
    'vrd-phrase-ng-R': 'the same, any predicates per pair',
    'vrd-rel-R': 'VRD: pooled recall of both boxes',
    'vrd-rel-ng-R': 'the same, any predicates per pair',
}
EXTRA_KEYS = (*open_images.KEYS, detection.KEY)


def format_scores(scores: Scores) -> str:
    """Format the scores as text tables, without per-predicate recall; '-' stands for None."""

    def cell(key: str) -> str:
        return '-' if scores.get(key) is None else f'{scores[key]:.2f}'

    table = PrettyTable(['%', *(f'@{k}' for k in TOP_K), 'meaning'], align='r')
    table.align['%'] = table.align['meaning'] = 'l'
    for name, meaning in ROWS.items():
        if f'{name}@{TOP_K[-1]}' in scores:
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
    """Return what a reader must know: absent predicates, saturated recall, and VRD's tasks."""
    return [note for of in (_absence_note, _saturation_note, _vrd_note) if (note := of(scores))]


def _vrd_note(scores: Scores) -> str | None:
    if scores.get('vrd-rel-R@50') is None:
        return None
    if scores['vrd-pred-R@50'] is not None:
        return 'The boxes were given, so only vrd-pred compares with published VRD figures.'
    return (
        'There is no vrd-pred score: it needs the scores of all annotated pairs, whatever their '
        'rank. A test in PredCls has them; with test_evaluator.vrd=True, tools/test.py --out '
        'saves them as "given_pairs".'
    )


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
