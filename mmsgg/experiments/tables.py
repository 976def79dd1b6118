"""A table of scores over seeds, as Markdown, LaTeX and CSV. Names stay text in each."""

import csv
import io
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from prettytable import PrettyTable, TableStyle

from mmsgg.analysis import Difference
from mmsgg.evaluation.scorer import Scores
from mmsgg.utils import atomic_write

# An underscore between two letters or digits is no markup, and most names have one.
MARKDOWN = re.compile(r'[\\|*`<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])')
LATEX = str.maketrans(
    {sign: f'\\{sign}' for sign in '&%$#_{}'}
    # After the end of a row, [ and * would be its options.
    | {sign: f'{{{sign}}}' for sign in '[*'}
    | {
        '\\': r'\textbackslash{}',
        '~': r'\textasciitilde{}',
        '^': r'\textasciicircum{}',
        '<': r'\textless{}',
        '>': r'\textgreater{}',
        '|': r'\textbar{}',
    }
)


@dataclass(frozen=True)
class Row:
    """One config: the scores of each of its runs, and perhaps how they differ from a baseline's."""

    name: str
    runs: Sequence[Scores]
    differences: Mapping[str, Difference] = field(default_factory=dict)

    def summary(self, column: str) -> tuple[float | None, float | None]:
        """Return the mean and the sample standard deviation, of the runs that have this score."""
        values = [value for run in self.runs if (value := run[column]) is not None]
        mean = statistics.fmean(values) if values else None
        return mean, statistics.stdev(values) if len(values) > 1 else None


@dataclass(frozen=True)
class Table:
    """Rows of mean ± standard deviation, and below them any differences from the ``baseline``."""

    rows: Sequence[Row]
    columns: Sequence[str]
    baseline: str | None = None

    def write(self, stem: Path) -> None:
        """Write ``<stem>.md``, ``<stem>.tex`` and ``<stem>.csv``."""
        # Spreadsheets take a file without the byte order mark for another encoding.
        texts = {'.md': self.markdown() + '\n', '.tex': self.latex(), '.csv': '\ufeff' + self.csv()}
        for suffix, text in texts.items():
            with atomic_write(stem.with_suffix(suffix)) as file:
                file.write(text.encode(errors='replace'))

    def markdown(self) -> str:
        """Return it as a GitHub table, aligned for the terminal too."""
        head, means, gains = self._cells(lambda name: MARKDOWN.sub(r'\\\g<0>', name), '{}', '±')
        table = PrettyTable(head)
        table.set_style(TableStyle.MARKDOWN)
        table.align = 'l'
        table.add_rows([*means, *gains])
        return str(table)

    def latex(self) -> str:
        """Return it as a ``tabular`` for the booktabs package."""
        head, means, gains = self._cells(_as_latex, '${}$', r'\pm')
        blocks = (
            ''.join(' & '.join(row) + ' \\\\\n' for row in rows) for rows in ([head], means, gains)
        )
        body = '\\midrule\n'.join(filter(None, blocks))
        opening = f'\\begin{{tabular}}{{l{"r" * (len(head) - 1)}}}'
        return f'{opening}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n'

    def csv(self) -> str:
        """Return a row for each config, with unrounded numbers in a column each."""
        parts = ['mean', 'sd', *(['difference', 'low', 'high'] if self.baseline else [])]
        writer = csv.writer(text := io.StringIO())
        head = (_no_formula(f'{column} {part}') for column in self.columns for part in parts)
        writer.writerow(['config', 'seeds', *head])
        for row in self.rows:
            cells = (
                (*row.summary(column), *row.differences.get(column, [None] * 3))[: len(parts)]
                for column in self.columns
            )
            writer.writerow([_no_formula(row.name), len(row.runs), *(v for c in cells for v in c)])
        return text.getvalue()

    def _cells(
        self, escape: Callable[[str], str], maths: str, plus_minus: str
    ) -> tuple[list[str], list[list[str]], list[list[str]]]:
        def text(name: str) -> str:
            return escape(' '.join(name.split()))

        def score(mean: float | None, deviation: float | None) -> str:
            spread = '' if deviation is None else f' {plus_minus} {deviation:.1f}'
            return '-' if mean is None else maths.format(f'{mean:.1f}{spread}')

        def gain(own: Difference | None) -> str:
            if own is None:
                return '-'
            interval = '' if own.low is None else f'[{own.low:+.2f}, {own.high:+.2f}]'
            return ' '.join(maths.format(one) for one in (f'{own.value:+.2f}', interval) if one)

        means = [
            [text(row.name), str(len(row.runs)), *(score(*row.summary(c)) for c in self.columns)]
            for row in self.rows
        ]
        gains = [
            [
                text(f'{row.name} vs {self.baseline}'),
                '',
                *(gain(row.differences.get(column)) for column in self.columns),
            ]
            for row in self.rows
            if row.differences
        ]
        return ['config', 'seeds', *map(text, self.columns)], means, gains


def _as_latex(name: str) -> str:
    return re.sub('-(?=-)', '-{}', name.translate(LATEX))  # two hyphens would join into a dash


def _no_formula(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(('=', '+', '-', '@')) else name
