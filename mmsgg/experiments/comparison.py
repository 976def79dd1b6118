"""From the points of a grid to their runs, a winner for each config, and the tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmengine.logging import print_log

from mmsgg.analysis import Difference, paired_bootstrap, read_outcomes
from mmsgg.analysis.files import ANALYSIS
from mmsgg.io.scores import write_winner
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest

from .grid import Point
from .runs import Planner
from .tables import Row, Table
from .workers import Workers


class Comparison:
    """All runs of a comparison, each checked and none yet started.

    Args:
        points: Those of each config, by its name.
        seeds: Likewise.
    """

    def __init__(
        self,
        points: Mapping[str, Sequence[Point]],
        seeds: Mapping[str, Sequence[int]],
        work_dir: Path,
    ) -> None:
        self.points, self.seeds, self.work_dir = points, seeds, work_dir
        planner = Planner(work_dir, next(iter(points.values()))[0].cfg.cache_dir)
        self.runs = {
            point: [planner.plan(point.cfg, Path(name, point.folder), s) for s in seeds[name]]
            for name, own in points.items()
            for point in own
        }
        for name, own in points.items():
            self.check_same_images(own, 'val', f'The grid changes the validation split of {name}')

    def check_scores(self, keys: Sequence[str], split: str) -> None:
        """Refuse a key that some run has not given or, as far as can be told, will not give."""
        for point, runs in self.runs.items():
            known = runs[0].scores(split) or runs[0].score_names
            for key in (key for key in keys if known is not None and key not in known):
                names = ', '.join(name for name in known or () if '/' not in name)
                hint = nearest(key, known or ())
                raise InputError(f'{point.label} has no score {key}, only {names}.{hint}')

    def check_same_images(self, points: Iterable[Point], split: str, fault: str) -> None:
        """Refuse points whose annotations of ``split`` differ."""
        if len({run.digests[split] for point in points for run in self.runs[point]}) > 1:
            raise InputError(f'{fault}, so their scores cannot be set against each other.')

    def execute(
        self, points: Iterable[Point], split: str, workers: Workers, analysed: bool
    ) -> None:
        """Give these points' runs their scores and, if ``analysed``, their error analysis."""
        runs = [run for point in points for run in self.runs[point]]
        left = [
            run
            for run in runs
            if run.scores(split) is None
            or (analysed and not (run.folder(split) / ANALYSIS).exists())
        ]
        if len(left) < len(runs):
            done = f'{len(runs) - len(left)} of {len(runs)} runs are scored on {split} already.'
            print_log(done, 'current')
        if faults := workers.execute(left, split):
            causes = ''.join(f'\n  {run.cfg.work_dir}: {own}' for run, own in faults.items())
            raise InputError(
                f'{len(faults)} of the {len(runs)} runs failed:{causes}\nThe others are kept. Mend '
                'these or take them out of the command, and run it again.'
            )

    def rank(self, name: str, key: str) -> list[Point]:
        """Return a config's points from the highest mean validation score down; record the first.

        Of equal points, the one that comes first in the grid wins.
        """
        ranked = list(self.points[name])
        if len(ranked) > 1:
            means = {point: self._row(point, 'val').summary(key)[0] for point in ranked}
            if set(means.values()) == {None}:
                raise InputError(f'No validation triplet counts towards {key}, so it cannot rank.')
            ranked.sort(key=lambda point: math.inf if (mean := means[point]) is None else -mean)
        write_winner(self.work_dir / name, ranked[0].folder, ranked[0].options)
        return ranked

    def table(
        self, points: Sequence[Point], split: str, columns: Sequence[str], baseline: Point | None
    ) -> Table:
        """Return a row for each point, with its difference from any ``baseline``."""
        rows = []
        for point in points:
            differences = {}
            if baseline is not None and point is not baseline:
                differences = self._differences(point, baseline, split, columns)
            rows.append(replace(self._row(point, split), differences=differences))
        return Table(rows, columns, None if baseline is None else baseline.label)

    def _row(self, point: Point, split: str) -> Row:
        return Row(point.label, [run.scores(split) or {} for run in self.runs[point]])

    def _differences(
        self, point: Point, baseline: Point, split: str, columns: Sequence[str]
    ) -> dict[str, Difference]:
        differences, sides = {}, (point, baseline)
        for column in columns:
            ours, theirs = (self._row(side, split).summary(column)[0] for side in sides)
            if ours is not None and theirs is not None:
                differences[column] = Difference(ours - theirs)
        files = [[run.folder(split) / ANALYSIS for run in self.runs[side]] for side in sides]
        if not all(path.exists() for own in files for path in own):  # metrics of the user's own
            return differences
        read = [list(map(read_outcomes, own)) for own in files]
        if any(ids != read[0][0][0] for own in read for ids, _ in own):
            raise InputError(
                f'{point.label} and {baseline.label} were scored on different images, as happens '
                'if one starts from a model that has seen some. They cannot be paired.'
            )
        runs, others = ([outcomes for _, outcomes in own] for own in read)
        same_seeds = self.seeds[point.name] == self.seeds[baseline.name]
        return differences | paired_bootstrap(runs, others, columns, same_seeds)
