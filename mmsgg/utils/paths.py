import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePath


class PathIndex:
    """Finds a file among those that a dataset lists, wherever either folder has been moved."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._by_name: dict[str, list[tuple[int, list[str]]]] = {}
        for row, path in enumerate(paths):
            parts = _backwards(path)
            self._by_name.setdefault(parts[0], []).append((row, parts))

    def find(self, path: str | PurePath) -> int | None:
        """Return the row whose path ends most like ``path``, if exactly one does."""
        parts = _backwards(path)
        rows = self._by_name.get(parts[0], [])
        for depth in range(2, len(parts) + 1):
            if len(rows) > 1:
                rows = [(row, own) for row, own in rows if own[:depth] == parts[:depth]]
        return rows[0][0] if len(rows) == 1 else None


def _backwards(path: str | PurePath) -> list[str]:
    return unicodedata.normalize('NFC', str(path)).replace('\\', '/').split('/')[::-1]


def is_file(path: str | Path) -> bool:
    """Like ``Path.is_file``, which raises on a name that is too long to exist."""
    return os.path.isfile(path)  # noqa: PTH113
