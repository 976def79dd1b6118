"""Remembering a fact about each of many files, so that a later run only has to stat them."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .files import atomic_write

# Raise it when what a remembered function returns changes.
FORMAT_VERSION = 2


def map_files(function: Callable[[str], Any], paths: Sequence[str], cache_dir: Path) -> list[Any]:
    """Return ``function(path)`` for each path, reading only the files that are new or changed.

    A missing file gives None. The results must be JSON values. They are kept under the function's
    name, in at most 256 files, among which the folders of the paths are divided.
    """
    results: list[Any] = [None] * len(paths)
    memos: dict[str, dict[str, Any]] = {}
    shards: dict[str, str] = {}
    todo, cwd = [], str(Path.cwd())
    for row, given in enumerate(paths):
        if (state := _state(given)) is None:
            continue
        path = os.path.join(cwd, given)  # noqa: PTH118  (pathlib takes ten times as long)
        if (folder := path.rpartition(os.sep)[0]) not in shards:
            shard = shards[folder] = hashlib.sha256(os.fsencode(folder)).hexdigest()[:2]
            if shard not in memos:
                memos[shard] = _read(_memo_file(cache_dir, function, shard))
        match memos[shards[folder]].get(path):
            case [known, value] if known == state:
                results[row] = value
            case _:
                todo.append((row, shards[folder], path, state))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        values = pool.map(function, (path for _, _, path, _ in todo), buffersize=64)
        bar = tqdm(values, 'Scanning images', len(todo), delay=2)
        for (row, shard, path, state), value in zip(todo, bar, strict=True):
            results[row], memos[shard][path] = value, [state, value]
    for shard in {shard for _, shard, _, _ in todo}:
        with atomic_write(_memo_file(cache_dir, function, shard)) as file:
            file.write(json.dumps(memos[shard]).encode())
    return results


def _state(path: str) -> str | None:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    # The change time catches a file that was replaced with its modification time kept.
    return f'{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}'


def _memo_file(cache_dir: Path, function: Callable[[str], Any], shard: str) -> Path:
    return cache_dir / 'files' / f'{function.__name__.strip("_")}_v{FORMAT_VERSION}_{shard}.json'


def _read(path: Path) -> dict[str, Any]:
    """Return an empty memo in place of a missing or damaged one."""
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        return {}
