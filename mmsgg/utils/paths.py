"""Matching a user's files with those that a dataset lists."""

import filecmp
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePath, PureWindowsPath


class PathIndex:
    """Finds a file among those that a dataset lists, wherever either folder has been moved.

    Args:
        names: The file names as the dataset gives them, such as ``camA/0001.png``.
        paths: Where the dataset expects those files.
    """

    def __init__(self, names: Sequence[str], paths: Sequence[str]) -> None:
        self._by_name: dict[str, list[tuple[int, list[str], str]]] = {}
        for row, (name, path) in enumerate(zip(names, paths, strict=True)):
            parts = [part for part in _backwards(name) if part not in ('.', '..')]
            # Of another machine's absolute path, only the last folder says anything.
            parts = parts[:2] if PureWindowsPath(name).root else parts
            self._by_name.setdefault(_backwards(path)[0], []).append((row, parts, path))

    def find(self, path: str | PurePath) -> int | None:
        """Return the row of the one listed file that ``path`` is, or is a copy of.

        Where a listed file is not there to compare, ``path`` must end in its whole name.
        """
        parts = _backwards(Path(path).absolute())
        rows = self._by_name.get(parts[0], [])
        if exists := is_file(path):
            for row, _, listed in rows:
                if is_file(listed) and Path(path).samefile(listed):
                    return row
        matches = [
            (len(own) * (own == parts[: len(own)]), row)
            for row, own, listed in rows
            if (
                filecmp.cmp(path, listed, shallow=False)
                if exists and is_file(listed)
                else own == parts[: len(own)]
            )
        ]
        best = [row for depth, row in matches if depth == max(matches)[0]]
        return best[0] if len(best) == 1 else None


def as_posix_name(path: str | PurePath) -> str:
    """Return a file name in one spelling, whichever system wrote it."""
    return unicodedata.normalize('NFC', str(path)).replace('\\', '/').removeprefix('./')


def _backwards(path: str | PurePath) -> list[str]:
    return as_posix_name(path).split('/')[::-1]


def is_file(path: str | PurePath) -> bool:
    """Do as ``Path.is_file`` does, but several times faster, for loops over a dataset."""
    return os.path.isfile(path)  # noqa: PTH113  (pathlib takes several times as long)
