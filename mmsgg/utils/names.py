"""Lists of class or predicate names, as a user gives them."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from .errors import InputError
from .paths import is_file


def read_names(value: str | PathLike[str] | Iterable[str]) -> list[str]:
    """Return the names in their order. Repeats stay, since a name's position may be its id.

    Args:
        value: A list of names, names separated by commas, or a UTF-8 text file with one name a
            line. Blank names and the spaces around a name are dropped.
    """
    if isinstance(value, str | PathLike):
        parts: Iterable[str] = _split(value)
    elif isinstance(value, Mapping):
        raise InputError('Names must be a list in the order of their ids, not a dict.')
    else:
        parts = value if isinstance(value, Iterable) else [value]
    names = []
    for part in parts:
        if not isinstance(part, str):
            raise InputError(f'Names must be strings, but one is {part!r}.')
        names.append(part.strip())
    if not any(names):
        raise InputError(f'There are no names in {value!r}.')
    return [name for name in names if name]


def _split(value: str | PathLike[str]) -> list[str]:
    if isinstance(value, str) and not (
        is_file(value) or value.strip().lower().endswith(('.txt', '.names'))
    ):
        return value.split(',')
    try:
        return Path(value).read_text('utf-8-sig').splitlines()
    except OSError as error:
        raise InputError(f'The file of names {value} cannot be read: {error.strerror}.') from None
    except UnicodeDecodeError:
        raise InputError(f'The file of names {value} is not UTF-8. Save it as UTF-8.') from None
