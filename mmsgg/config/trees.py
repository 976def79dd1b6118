"""Nested dicts, addressed by paths of keys."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from mmengine import Config

DELETE = '_delete_'
MISSING: Any = object()
Tree = dict[str, Any]


def leaves(tree: Tree, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path and the value of everything that is set. A ``_delete_`` dict is one value."""
    for key, value in tree.items():
        if isinstance(value, dict) and value and not value.get(DELETE):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def get_at(tree: Any, path: Sequence[str]) -> Any:
    """Return the value at ``path``, or ``MISSING``."""
    for key in path:
        if not isinstance(tree, dict) or key not in tree:
            return MISSING
        tree = tree[key]
    return tree


def remove_at(tree: Tree, path: Sequence[str]) -> None:
    """Remove the value at ``path``, if there is one."""
    if isinstance(parent := get_at(tree, path[:-1]), dict):
        parent.pop(path[-1], None)


def nested(path: Sequence[str], value: Any) -> Tree:
    """Return the tree that holds only ``value``, at ``path``."""
    return {path[0]: nested(path[1:], value) if path[1:] else value}


def merged(old: Tree, new: Tree) -> Tree:
    """Merge as mmengine's inheritance does; but a dict may take the place of None."""

    def make_room(own: Any, other: Any) -> None:
        for key in own.keys() & other.keys():
            if isinstance(other[key], dict):
                if isinstance(own[key], dict):
                    make_room(own[key], other[key])
                elif not (isinstance(own[key], list) and all(map(str.isdigit, other[key]))):
                    del own[key]

    make_room(old := copy.deepcopy(old), new)
    return plain(Config._merge_a_into_b(copy.deepcopy(new), old, allow_list_keys=True))


def plain(tree: Any, without: Sequence[str] = ()) -> Any:
    """Return a copy of built-in dicts and lists, less the keys ``without`` at any depth."""
    if isinstance(tree, dict):
        return {key: plain(value, without) for key, value in tree.items() if key not in without}
    return type(tree)(plain(one, without) for one in tree) if type(tree) in (list, tuple) else tree
