from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_COLLECTED: ContextVar[list[str] | None] = ContextVar('collected', default=None)


class InputError(Exception):
    """An error that the user can fix: in a file, a config or the machine.

    The message names the file, the record and the cause. The tools print it without a traceback.
    """


def report(fault: str) -> None:
    """Raise ``InputError`` for a bad record or, under :func:`collecting`, only record it."""
    if (faults := _COLLECTED.get()) is None:
        raise InputError(fault) from None
    faults.append(fault)


@contextmanager
def collecting(faults: list[str]) -> Iterator[None]:
    """Collect in ``faults`` all reported errors, and any ``InputError`` that ends the block."""
    token = _COLLECTED.set(faults)
    try:
        yield
    except InputError as error:
        faults.append(str(error))
    finally:
        _COLLECTED.reset(token)
