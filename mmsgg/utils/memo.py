"""Remembering a fact about each of many files, so that a later run only has to stat them."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .files import read_json, write_json


def file_digest(path: str) -> str:
    with Path(path).open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()[:32]


def map_files(function: Callable[[str], Any], paths: Sequence[str], cache_dir: Path) -> list[Any]:
    """Return ``function(path)`` for each path, reading only the files that are new or changed.

    The results must be JSON values. They are kept under the function's name.
    """
    listing = hashlib.sha256(os.fsencode('\0'.join([str(Path.cwd()), *paths]))).hexdigest()[:16]
    memo_file = cache_dir / 'files' / f'{function.__name__}_{listing}.json'
    memo = read_json(memo_file) if memo_file.exists() else {}
    # The change time catches a file that was replaced with its modification time kept.
    states = [
        f'{s.st_ino} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}' for s in map(os.stat, paths)
    ]
    keys = [f'{index} {state}' for index, state in enumerate(states)]
    new = {key: path for key, path in zip(keys, paths, strict=True) if key not in memo}
    if new:
        with ThreadPoolExecutor(4) as pool:
            values = tqdm(pool.map(function, new.values()), 'Scanning files', len(new), delay=2)
            memo.update(zip(new, values, strict=True))
        write_json(memo_file, {key: memo[key] for key in keys}, indent=None)
    return [memo[key] for key in keys]
