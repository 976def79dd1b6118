"""Checked access to the records of a JSON file."""

import math
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sized
from pathlib import Path
from typing import Any

from .errors import report

Id = int | str


def as_id(value: Any) -> Id:
    """Return an id in one spelling: 7, 7.0 and "7" are all 7."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and (text := value.strip()):
        return int(text) if text.isdecimal() and text == str(int(text)) else text
    raise ValueError(f'{reprlib.repr(value)} is not an id (a whole number or a string)')


def as_number(value: Any, what: str) -> float:
    """Return a float of magnitude below 1e15, or raise a ValueError that names ``what``."""
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    # The bound keeps products of two numbers inside float32.
    if not abs(number) < 1e15 or isinstance(value, bool):
        raise ValueError(f'{what} holds {reprlib.repr(value)}, which is not a usable number')
    return number


def as_text(value: Any, what: str) -> str:
    """Return a stripped, non-empty string, or raise a ValueError that names ``what``."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f'{what} is {reprlib.repr(value)}, but must be text')
    return value.strip()


def as_name(value: Any, what: str) -> str:
    """Return a class or predicate name, stripped and in Unicode's NFC form."""
    return unicodedata.normalize('NFC', as_text(value, what))


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing or underscores."""
    return (
        ' '.join(unicodedata.normalize('NFKC', name).casefold().replace('_', ' ').split()) or name
    )


def as_list(value: Any, what: str, length: int | None = None) -> list[Any]:
    """Return a list, of ``length`` if given, or raise a ValueError that names ``what``."""
    if not isinstance(value, list) or length not in (None, len(value)):
        wanted = 'a list' if length is None else f'a list of {length}'
        raise ValueError(f'{what} is {reprlib.repr(value)}, but must be {wanted}')
    return value


def as_object(value: Any, what: str) -> dict[str, Any]:
    """Return a JSON object (a dict), or raise a ValueError that names ``what``."""
    if not isinstance(value, dict):
        raise ValueError(f'{what} is {reprlib.repr(value)}, but must be a JSON object')
    return value


def as_index(value: Any, field: str, kind: str, targets: Sized) -> int:
    """Return a position in ``targets``, which the error calls ``kind``."""
    if not isinstance(index := as_id(value), int) or not 0 <= index < len(targets):
        raise ValueError(
            f'{field} names {index!r}, but there are {len(targets)} {kind}, counted from 0'
        )
    return index


def look_up[T](table: Mapping[Id, T], record: Mapping[str, Any], field: str, where: str) -> T:
    """Follow the id in ``record[field]``; ``where`` names the table in the error."""
    key = as_id(record[field])
    if key not in table:
        raise ValueError(f'{field} {key!r} is not in {where}')
    return table[key]


def parse_records[T](
    path: str | Path, section: str, records: Iterable[Any], parse: Callable[[dict[str, Any]], T]
) -> list[T]:
    """Apply ``parse`` to each record; ``report`` its KeyError or ValueError."""
    parsed = []
    for index, record in enumerate(records):
        try:
            if not isinstance(record, dict):
                raise ValueError(f'{reprlib.repr(record)} is not a JSON object')
            parsed.append(parse(record))
        except (KeyError, ValueError) as error:
            cause = f'the field {error} is missing' if isinstance(error, KeyError) else error
            names = [
                key
                for key in ('id', 'image_id', 'img_fn')
                if isinstance(record, dict) and key in record
            ]
            label = f' ({names[0]} {reprlib.repr(record[names[0]])})' if names else ''
            report(f'{path}: {section}[{index}]{label}: {cause}.')
    return parsed
