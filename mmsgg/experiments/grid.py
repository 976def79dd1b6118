"""A grid of options, spread out into configs that have all been checked."""

import hashlib
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.utils import InputError

Options = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]
# Reads one config under more options, as ``load_config`` does.
Loader = Callable[[Options], Config]
RESERVED = ('randomness.seed', 'work_dir', 'cache_dir', 'resume', 'device')


@dataclass(frozen=True, eq=False)
class Point:
    """One config at one point of the grid. Without a grid, it has no ``options``."""

    name: str
    options: Options
    cfg: Config

    @property
    def label(self) -> str:
        """Such as ``motif_vg alpha_inc=0.2``: each key by its last word, unless two share that."""
        words = [key.rpartition('.')[2] for key in self.options]
        settings = (
            f'{word if words.count(word) == 1 else key}={value}'
            for word, (key, value) in zip(words, self.options.items(), strict=True)
        )
        return ' '.join([self.name, *settings])

    @property
    def folder(self) -> str:
        """Its folder within that of the config; the same, however the grid grows or is ordered."""
        if not (items := sorted(self.options.items())):
            return ''
        text = ','.join(f'{key.rpartition(".")[2]}={value}' for key, value in items)
        code = hashlib.sha256(repr(items).encode()).hexdigest()[:6]
        return f'{re.sub(r"[^\w=,.-]+", "_", text, flags=re.ASCII)[:80]}_{code}'


def expand(configs: Mapping[str, Config | Loader], grid: Grid) -> dict[str, list[Point]]:
    """Return the points of each config, by its name.

    A config that reads some key under none of its values, as a control reads no option of a
    pseudo-labeller, leaves that key out. A key that no config reads is refused.
    """
    grid = {key: _checked_values(key, values) for key, values in grid.items()}
    points, faults = {}, dict[str, InputError]()
    for name, load in configs.items():
        if isinstance(load, Config):
            if grid:
                raise InputError(
                    f'A grid reads {name} anew for each point, so give a function from options to '
                    'the config, such as lambda options: load_config(path, options=options).'
                )
            points[name] = [Point(name, {}, load)]
            continue
        try:
            points[name] = _points(name, load, grid)
        except InputError:
            _points(name, load, {})  # a fault of the config itself
            unread = {key: fault for key in grid if (fault := _unread(name, load, key, grid[key]))}
            points[name] = _points(name, load, {k: v for k, v in grid.items() if k not in unread})
            faults = unread | faults
    for key, fault in faults.items():
        unread_by = [name for name, own in points.items() if key not in own[0].options]
        if len(unread_by) == len(points):
            raise fault
        print_log(
            f'Nothing in {" or ".join(unread_by)} reads {key}; it is not varied there.', 'current'
        )
    return points


def _points(name: str, load: Loader, grid: Grid) -> list[Point]:
    from mmsgg.engine.stages import check_stages

    points = []
    for values in itertools.product(*grid.values()):
        options = dict(zip(grid, values, strict=True))
        try:
            check_stages(cfg := load(options))
        except InputError as error:
            settings = ' '.join(f'{key}={value}' for key, value in options.items())
            raise InputError(f'{name} with {settings}: {error}' if grid else str(error)) from None
        points.append(Point(name, options, cfg))
    return points


def _unread(name: str, load: Loader, key: str, values: Sequence[Any]) -> InputError | None:
    """Return why the config takes none of the values of ``key``, or None if it takes one."""
    faults = []
    for value in values:
        try:
            _points(name, load, {key: [value]})
        except InputError as error:
            faults.append(error)
        else:
            return None
    return faults[0]


def _checked_values(key: str, values: Any) -> list[Any]:
    if key in RESERVED:
        raise InputError(f'The comparison sets {key} for each run, so the grid cannot.')
    if not isinstance(values, list | tuple) or not values:
        raise InputError(f'The grid must give {key} a list of values, not {values!r}.')
    numeric = any(isinstance(value, Real) for value in values)
    for value in (value for value in values if isinstance(value, str)):
        # A word, such as 'auto', may stand among numbers; 'O.2' or '0.1;0.2' is a slip.
        if re.fullmatch(r'[-\d.;:\s]*', value) or (numeric and re.search(r'\d', value)):
            raise InputError(f'The grid gives {key} the value {value!r}, which is not a number.')
    return list({repr(value): value for value in values}.values())
