"""Looking at a dataset before training on it. No model library is imported."""

from pathlib import Path

from mmengine import Config
from prettytable import PrettyTable

from mmsgg.config import build_dataset
from mmsgg.datasets.checks import Findings, check_dataset

BAR = 30


def _has_pixels(cfg: Config) -> bool:
    return cfg.detector.type != 'LayoutDetector'


def describe_dataset(cfg: Config, max_notes: int | None = 10) -> tuple[str, bool]:
    """Return a report on the dataset's sizes, long tail and problems, and whether a run can use it.

    Args:
        max_notes: How many cases to list of each kind of oddity. Errors are always listed whole.
    """
    found = check_dataset(build_dataset(cfg), _has_pixels(cfg))
    parts = [_sizes(found), _long_tail(found)] if found.splits else []
    for kind, cases in found.notes.items():
        shown = cases[:max_notes]
        rest = [f'and {len(cases) - len(shown):,} more (--all lists them)'] * (shown != cases)
        parts.append('\n  '.join([f'Note: {kind} ({len(cases):,})', *shown, *rest]))
    parts += ['\n'.join(f'error: {error}' for error in found.errors)] * bool(found.errors)
    verdict = f'{len(found.errors):,} error(s).' if found.errors else 'No errors.'
    return '\n\n'.join([*parts, verdict]), not found.errors


def _sizes(found: Findings) -> str:
    table = PrettyTable(['split', 'images', 'with relations', 'boxes', 'relations'], align='r')
    for name, graphs in found.splits.items():
        counted = graphs, graphs.related_images(), graphs.boxes, graphs.relations
        table.add_row([name, *(f'{len(rows):,}' for rows in counted)])
    return str(table)


def _long_tail(found: Findings) -> str:
    counts = {
        split: dict(zip(graphs.vocabulary.predicates, graphs.predicate_counts(), strict=True))
        for split, graphs in found.splits.items()
    }
    first = next(iter(counts.values()))
    table = PrettyTable(['predicate', *counts, 'share'], align='r')
    table.align['share'] = 'l'
    total, highest = max(sum(first.values()), 1), max([1, *first.values()])
    for name in sorted(first, key=lambda name: -first[name]):
        share = f'{first[name] / total:6.1%} {"#" * round(BAR * first[name] / highest)}'
        table.add_row([name, *(f'{own.get(name, 0):,}' for own in counts.values()), share])
    return str(table)


def browse_dataset(cfg: Config, split: str, out_dir: str | Path, limit: int = 20) -> list[Path]:
    """Draw the annotations of a split's first images with boxes; return the files."""
    from mmsgg.visualization.drawing import draw_graph, save_picture

    graphs = build_dataset(cfg).split(split)
    files: list[Path] = []
    for sample in graphs:
        if len(files) < limit and len(sample.graph.boxes):
            image = sample.load_image() if _has_pixels(cfg) else None
            picture = draw_graph(image, sample.size, sample.graph, graphs.vocabulary, scored=False)
            files.append(save_picture(picture, Path(out_dir), sample.image_id))
    return files
