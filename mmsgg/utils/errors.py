from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_COLLECTED: ContextVar[list[str] | None] = ContextVar('collected', default=None)


class InputError(Exception):
    """A fault that the user can mend: in a file, a config or the machine.

    The message names the file, the record and the cause. The tools print it without a traceback.
    """


def report(fault: str) -> None:
    """Raise a fault in one record; under :func:`collecting`, note it and let the caller go on."""
    if (faults := _COLLECTED.get()) is None:
        raise InputError(fault) from None
    faults.append(fault)


@contextmanager
def collecting(faults: list[str]) -> Iterator[None]:
    """Add to ``faults`` all that are reported, and the InputError that ends the block, if any."""
    token = _COLLECTED.set(faults)
    try:
        yield
    except InputError as error:
        faults.append(str(error))
    finally:
        _COLLECTED.reset(token)
