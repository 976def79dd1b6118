"""Reading and writing files so that a fault is named and nothing is lost."""

import ast
import hashlib
import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from .errors import InputError


def shipped(name: str) -> Path:
    """Return the folder ``configs`` or ``tools``: the checkout's, or a wheel's copy."""
    package = Path(__file__).resolve().parents[1]
    return (
        copy if (copy := package / '.mim' / name).is_dir() else package.with_name(name)
    ).resolve()


def file_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with Path(path).open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def read_json(path: str | Path) -> Any:
    """Parse a JSON file; raise ``InputError`` with its name if it is unreadable or invalid."""
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}.') from None
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path} is not valid JSON: {error}.') from None


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path whose file takes the place of ``path`` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.name}.{uuid.uuid4().hex}.partial')
    try:
        partial.touch()
        mode = partial.stat().st_mode
        yield partial
        partial.chmod(mode)  # a writer that replaces the file may have made it private
        with partial.open('rb+') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` only if the block ends without an error."""
    with atomic_path(path) as partial, partial.open('wb') as file:
        yield file


def write_json(path: str | Path, value: Any, indent: int | None = 2) -> None:
    """Write UTF-8 JSON atomically. NaN and infinity raise ValueError."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    with atomic_write(path) as file:
        file.write(f'{text}\n'.encode())


def set_aside(work_dir: Path, names: Iterable[str]) -> Path | None:
    """Move those of ``names`` that exist to a new folder in ``work_dir/previous``; return it."""
    existing = [name for name in dict.fromkeys(names) if (work_dir / name).exists()]
    if not existing:
        return None
    previous = work_dir / 'previous'
    previous.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime('%Y%m%d_%H%M%S_'), dir=previous))
    folder.chmod(previous.stat().st_mode)
    for name in existing:
        (work_dir / name).rename(folder / name)
    return folder


@cache
def source_digest(source: bytes) -> str:
    """Return a hash of Python code, in which comments, docstrings and layout do not count."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ''
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()
