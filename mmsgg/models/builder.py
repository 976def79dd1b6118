"""Building a model's parts from their configs, with the arguments that the model supplies."""

from typing import Any

from mmsgg.registry import MODELS
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest, option_names, takes_any_option

Cfg = dict[str, Any]


def accepts(cfg: Cfg, argument: str) -> bool:
    """Tell whether the part that ``cfg`` names has a constructor argument."""
    return (kind := MODELS.get(cfg['type'])) is not None and argument in option_names(kind)


def build_part(cfg: Cfg | None, **supplied: Any) -> Any:
    """Build the part of ``cfg``, if there is one. An option that it lacks is an InputError."""
    if cfg is None:
        return None
    if (kind := MODELS.get(cfg['type'])) is None:
        return MODELS.build(cfg)  # whose error names the type
    known = [name for name in option_names(kind) if name not in supplied]
    unknown = [name for name in cfg if name not in (*known, *supplied, 'type', '_scope_')]
    try:
        if not unknown or takes_any_option(kind):
            return MODELS.build(cfg, default_args=supplied)
    except TypeError as error:
        if not (unknown := [name for name in unknown if repr(name) in str(error)]):
            raise
    raise InputError(f'{cfg["type"]} has no option {unknown[0]!r}.{nearest(unknown[0], known)}')
