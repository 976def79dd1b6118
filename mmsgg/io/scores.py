"""Scores on disk: a flat JSON object of numbers, and a file that says what they are of."""

import math
from pathlib import Path
from typing import Any

from mmsgg.utils import read_json, write_json

FORMAT_VERSION = 1
WINNER, VAL_SCORES = 'winner.json', 'val_scores'


def as_plain(value: Any) -> Any:
    """Return scores as JSON values, whichever library's numbers they are. NaN becomes None."""
    value = value.tolist() if hasattr(value, 'tolist') else value
    if isinstance(value, dict):
        return {str(key): as_plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, int | float | None) else str(value)


def info_path(scores_file: Path) -> Path:
    """Return ``metrics.info.json`` for ``metrics.json``."""
    return scores_file.with_name(f'{scores_file.stem}.info.json')


def scores_folder(work_dir: str | Path, split: str) -> Path:
    """Return where a run keeps the scores of its final model on 'test' or 'val'."""
    return Path(work_dir, VAL_SCORES if split == 'val' else '')


def write_scores(path: Path, scores: dict[str, Any], info: dict[str, Any]) -> None:
    write_json(info_path(path), {'format_version': FORMAT_VERSION, **as_plain(info)})
    write_json(path, scores)


def write_winner(config_dir: Path, folder: str, options: dict[str, Any]) -> None:
    """Record the winning point of a grid and its folder; without options, that there is none."""
    if options:
        content = dict(format_version=FORMAT_VERSION, folder=folder, options=as_plain(options))
        write_json(config_dir / WINNER, content)
    else:
        (config_dir / WINNER).unlink(missing_ok=True)


def winner_folder(config_dir: Path) -> Path:
    """Return the folder with the seeds of a config: its own or, after a grid, its winner's."""
    path = config_dir / WINNER
    return config_dir / read_json(path)['folder'] if path.exists() else config_dir


def read_info(scores_file: Path) -> dict[str, Any]:
    """Return what the scores are of, or nothing if they were saved without that."""
    return read_json(path) if (path := info_path(scores_file)).exists() else {}
