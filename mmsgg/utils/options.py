"""Which options a registered part takes, and messages for those that it does not."""

import difflib
import inspect
from collections.abc import Iterable
from typing import Any

from .errors import InputError

NAMED = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def option_names(kind: Any) -> list[str]:
    """Return a constructor's keyword arguments, with those of its bases that ``**kwargs`` reach."""
    names: list[str] = []
    for owner in getattr(kind, '__mro__', [kind]):
        if inspect.isclass(owner) and '__init__' not in vars(owner):
            continue
        function = owner.__init__ if inspect.isclass(owner) else owner
        parameters = inspect.signature(function).parameters.values()
        names += [p.name for p in parameters if p.kind in NAMED and p.name not in ('self', *names)]
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return names


def takes_any_option(kind: Any) -> bool:
    """Tell whether a part may read options that :func:`option_names` does not list.

    mmsgg's own parts pass ``**kwargs`` only to their bases; those of others may use them.
    """
    parameters = inspect.signature(kind.__init__ if inspect.isclass(kind) else kind).parameters
    open_ended = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    if inspect.isclass(kind):
        kind = next(owner for owner in kind.__mro__ if '__init__' in vars(owner))
    return open_ended and not kind.__module__.startswith(('mmsgg.', 'torch.nn.', 'builtins'))


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest of ``known``, or '' if there is none."""
    found = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    return f' Did you mean {found[0]}?' if found else ''


def check_options(kind: Any, options: Iterable[str]) -> None:
    """Refuse an option that the class ``kind`` does not take."""
    if kind is not None and not takes_any_option(kind):
        known = option_names(kind)
        for name in (name for name in options if name not in (*known, 'type', '_scope_')):
            raise InputError(f'{kind.__name__} has no option {name!r}.{nearest(name, known)}')
