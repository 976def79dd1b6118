"""Scores on disk: a flat JSON object of numbers, and a file that says what they are of."""

import math
from pathlib import Path
from typing import Any

from mmsgg.utils import read_json, write_json

FORMAT_VERSION = 1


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


def write_scores(path: Path, scores: dict[str, Any], info: dict[str, Any]) -> None:
    write_json(info_path(path), {'format_version': FORMAT_VERSION, **as_plain(info)})
    write_json(path, scores)


def read_info(scores_file: Path) -> dict[str, Any]:
    """Return what the scores are of, or nothing if they were saved without that."""
    return read_json(path) if (path := info_path(scores_file)).exists() else {}
