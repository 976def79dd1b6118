import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from mmsgg.utils.errors import InputError


def read_model_header(path: Path) -> tuple[dict[str, Any], dict[str, int]]:
    """Return a model file's config and its training count of each predicate, without torch."""
    try:
        with safe_open(path, 'np') as file:
            header = json.loads(file.metadata()['mmsgg'])
            counts = file.get_tensor('statistics.predicate_counts').tolist()
    except OSError, SafetensorError, KeyError, TypeError:
        raise InputError(f'{path}, which has the training counts, is missing or damaged.') from None
    return header['config'], dict(zip(header['vocabulary']['predicates'], counts, strict=True))
