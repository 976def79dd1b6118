"""Reading a JSON list that is too large to hold in memory."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import ijson

from mmsgg.utils import InputError


def stream_list(path: Path) -> Iterator[Any]:
    """Yield the records of a UTF-8 file that holds one JSON list, or raise ``InputError``."""
    count = 0
    try:
        with path.open(encoding='utf-8-sig') as file:
            if not (head := file.read(1 << 16)).lstrip().startswith('['):
                raise InputError(f'{path} must hold a JSON list with one record per image.')
            chunks = map(str.encode, chain([head], iter(lambda: file.read(1 << 16), '')))
            for record in ijson.items(ijson.from_iter(chunks), 'item', use_float=True):
                yield record
                count += 1
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}.') from None
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition('\n')[0].rstrip('.')
        raise InputError(
            f'{path} is not valid UTF-8 JSON at or after record[{count}]: {cause}.'
        ) from None
