"""One self-contained HTML page about a run, from the files in its work dir."""

import base64
import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jinja2

from mmsgg.analysis.files import ANALYSIS, read_analysis
from mmsgg.evaluation.outcomes import TOP_K
from mmsgg.evaluation.report import EXTRA_KEYS, ROWS, score_notes
from mmsgg.io.model_header import read_model_header
from mmsgg.io.scores import read_info, scores_folder
from mmsgg.utils import InputError, atomic_write, read_json

from . import charts
from .error_tables import error_tables

REPORT = 'report.html'
MAX_PICTURES, MAX_LINES = 8, 10
Log = dict[str, dict[float, float]]


def write_report(work_dir: Path) -> Path:
    """Write ``report.html`` with whatever the run has so far, and return its path.

    It shows the test scores or, if the run has only those, the validation scores.
    """
    if not (work_dir / 'run.json').is_file():
        raise InputError(f'{work_dir} is not the work dir of a run: it has no run.json.')
    settings = read_json(work_dir / 'run.json')['settings']
    logs = {stage: _read_log(work_dir / stage) for stage in settings['stages']}
    folder, split = scores_folder(work_dir, 'val'), 'validation'
    if (work_dir / 'metrics.json').exists() or not (folder / 'metrics.json').exists():
        folder, split = work_dir, 'test'
    metrics, model = folder / 'metrics.json', work_dir / 'model.safetensors'
    analysis = folder / ANALYSIS
    scores = read_json(metrics) if metrics.exists() else {}
    counts = read_model_header(model)[1] if model.exists() else {}
    pictures = {
        unquote(path.name.removesuffix('_graph.png')): base64.b64encode(path.read_bytes()).decode()
        for path in sorted(folder.glob('graphs/*_graph.png'))[:MAX_PICTURES]
    }
    template = jinja2.Template(
        Path(__file__).with_name(REPORT).read_text(encoding='utf-8'), autoescape=True
    )
    page = template.render(
        name=work_dir.resolve().name,
        settings=settings,
        split=split,
        scores=scores,
        errors=error_tables(read_analysis(analysis)) if scores and analysis.exists() else None,
        analysis_file=analysis.relative_to(work_dir),
        rows={name: text for name, text in ROWS.items() if f'{name}@{TOP_K[-1]}' in scores},
        extra=[key for key in EXTRA_KEYS if key in scores],
        notes=score_notes(scores),
        tested=read_info(metrics),
        top_k=TOP_K,
        stages={stage: drawn for stage, log in logs.items() if (drawn := _charts(log))},
        predicates=_predicates(counts, scores, logs) if f'R@{TOP_K[0]}' in scores else [],
        pictures=pictures,
        area=charts,
    )
    with atomic_write(work_dir / REPORT) as file:
        file.write(page.encode(errors='replace'))
    return work_dir / REPORT


def _read_log(folder: Path) -> Log:
    """Return each scalar by step. A resumed attempt replaces the steps that it repeats."""
    log: Log = {}
    for path in sorted(folder.glob('*/vis_data/scalars.json')):
        # A run that was killed may have left half a line at the end.
        for line in path.read_bytes().split(b'\n')[:-1]:
            row = json.loads(line, parse_constant=lambda _: None)
            for key, value in row.items():
                if value is not None:
                    log.setdefault(key, {})[row['step']] = value
    return log


def _charts(log: Log) -> list[charts.Chart]:
    given = {
        key.partition('/')[2]: max(values.values())
        for key, values in log.items()
        if key.startswith('pseudo_labels/')
    }
    most = sorted(given, key=lambda name: -given[name])[:MAX_LINES]
    groups = {
        'Training loss': {key: key for key in log if key.startswith('loss')},
        'Validation (%)': {key: key for key in ('R@100', 'mR@100', 'F@100', 'mAP')},
        'Spread of the features': {'spread': 'spread'},
        'Rank of the features': {'rank': 'rank'},
        'Thresholds of the predicates with most pseudo-labels': {p: f'threshold/{p}' for p in most},
        'Pseudo-labels so far': {p: f'pseudo_labels/{p}' for p in most},
    }
    drawn = (
        charts.line_chart(
            title, {name: sorted(log.get(key, {}).items()) for name, key in keys.items()}
        )
        for title, keys in groups.items()
    )
    return [chart for chart in drawn if chart is not None]


def _predicates(
    counts: dict[str, int], scores: dict[str, Any], logs: dict[str, Log]
) -> list[dict[str, Any]]:
    last = {key: values[max(values)] for log in logs.values() for key, values in log.items()}
    return [
        dict(
            name=name,
            count=counts[name],
            recall=scores.get(f'R@{TOP_K[-1]}/{name}'),
            threshold=last.get(f'threshold/{name}'),
            pseudo=last.get(f'pseudo_labels/{name}'),
        )
        for name in sorted(counts, key=lambda name: -counts[name])
    ]
