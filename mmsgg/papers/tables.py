"""A paper's tables, as ``configs/<paper>/tables.yml`` quotes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import yaml
from prettytable import PrettyTable, TableStyle

from mmsgg.config import CONFIGS
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest

TASKS = {'predcls': 'PredCls', 'sgcls': 'SGCls', 'sgdet': 'SGDet'}
# Our figures as text, by the row's name and the task, and then by the column.
Figures = Mapping[tuple[str, str], Mapping[str, str]]


@dataclass(frozen=True)
class Row:
    """One system of a table.

    Attributes:
        quoted: By task, the paper's figure for each column.
        config: Its path in a checkout; None if mmsgg does not have this system.
        detector: The name of the detector whose recipe the paper follows.
        options: What makes the config this row, as for ``--cfg-options``.
    """

    name: str
    quoted: dict[str, list[float | str]]
    config: str | None = None
    detector: str = 'x101'
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """One table of a paper.

    Attributes:
        columns: Keys of ``metrics.json``, or of :data:`mmsgg.papers.costs.COSTS`.
        dataset: The name of the paper's dataset.
        options: For every row, as for ``--cfg-options``.
    """

    paper: str
    number: int
    title: str
    columns: list[str]
    rows: list[Row]
    dataset: str = 'vg'
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def tasks(self) -> list[str]:
        """Those for which it has figures."""
        return [task for task in TASKS if any(task in row.quoted for row in self.rows)]

    def only(self, task: str | None = None, names: Sequence[str] = ()) -> Table:
        """Return the part with one task, and with the rows of these names, in any case."""
        if task and task not in self.tasks:
            raise InputError(f'Table {self.number} has no {task}, only {", ".join(self.tasks)}.')
        known = {_spelling(row.name): row.name for row in self.rows}
        for name in (name for name in names if _spelling(name) not in known):
            hint = nearest(name, known.values())
            raise InputError(f'Table {self.number} has no row {name!r}.{hint}')
        wanted = set(map(_spelling, names)) or known
        rows = [row for row in self.rows if _spelling(row.name) in wanted]
        if task:
            rows = [replace(row, quoted={task: row.quoted[task]}) for row in rows]
        return replace(self, rows=rows)

    def as_markdown(self, ours: Figures | None = None, notes: Sequence[str] = ()) -> str:
        """Return a table for each task, with ``ours`` beside the paper's figures, then notes."""
        legend = "Each cell is ours, and the paper's in brackets; - was not run."
        if ours is None:
            legend = 'Every figure is quoted from the paper.'
        parts = [f'# {self.paper}, Table {self.number}: {self.title}', *notes, legend]
        for task in self.tasks:
            table = PrettyTable([TASKS[task], *self.columns])
            table.set_style(TableStyle.MARKDOWN)
            table.align = 'r'
            table.align[TASKS[task]] = 'l'
            for row in self.rows:
                own = (ours or {}).get((row.name, task), {})
                cells = (
                    quoted if ours is None else f'{own.get(column, "-")} ({quoted})'
                    for column, quoted in zip(self.columns, row.quoted[task], strict=True)
                )
                table.add_row([row.name, *cells])
            parts.append(str(table))
        return '\n\n'.join([*parts, *self.notes])


def papers() -> list[str]:
    """Return the names of the papers that have tables."""
    return sorted(path.parent.name for path in CONFIGS.glob('*/tables.yml'))


def read_tables(paper: str) -> dict[int, Table]:
    """Return all tables of a paper, by their numbers."""
    if paper not in (known := papers()):
        raise InputError(f'There is no paper {paper!r}. Give one of: {", ".join(known)}.')
    content = yaml.safe_load((CONFIGS / paper / 'tables.yml').read_text(encoding='utf-8'))
    return {
        number: Table(paper, number, **table | {'rows': list(map(_row, table['rows']))})
        for number, table in content.items()
    }


def read_table(paper: str, number: int) -> Table:
    """Return one table of a paper."""
    if number not in (tables := read_tables(paper)):
        raise InputError(f'{paper} has no table {number}, only {", ".join(map(str, tables))}.')
    return tables[number]


def _row(content: dict[str, Any]) -> Row:
    quoted = {task: content.pop(task) for task in TASKS if task in content}
    return Row(quoted=quoted, **content)


def _spelling(name: str) -> str:
    return ''.join(name.casefold().split())
