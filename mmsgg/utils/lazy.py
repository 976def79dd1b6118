"""Exports of a package that are imported on first use, because their libraries load slowly."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str, **modules: str) -> Callable[[str], Any]:
    """Return a ``__getattr__`` for ``package`` that takes each name from its module."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f'module {package!r} has no attribute {name!r}')
        return getattr(import_module(modules[name], package), name)

    return find
