"""Running the rows of a paper's table, and putting our figures beside the quoted ones."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config

from mmsgg.apis.comparison import compare
from mmsgg.config import CONFIGS, build_dataset, load_config, model_config
from mmsgg.utils import InputError, atomic_write, read_json

from .costs import COSTS
from .files import check_files
from .tables import Row, Table

# The test images with relations in the papers' split.
TEST_IMAGES = {'vg': 26_446}


@dataclass(frozen=True)
class Run:
    """One row in one task, which is trained in ``<folder>/<name>/seed_<seed>``."""

    row: Row
    task: str
    cfg: Config
    folder: Path
    name: str


@dataclass(frozen=True)
class Reproduction:
    """A table, and what changes its rows. The first four options are those of ``load_config``.

    Attributes:
        pretrained: The folder with GloVe, and with each ``<detector>_<dataset>.safetensors``.
        work_dir: Holds the runs and the tables. A row that several tables have is run once.
    """

    table: Table
    dataset: str | None = None
    data_root: str | None = None
    detector: str | None = None
    options: dict[str, Any] | None = None
    pretrained: str | Path = 'data'
    work_dir: str | Path = 'work_dirs/reproduce'

    @property
    def file(self) -> Path:
        """Where the table is kept."""
        flags = [f'_{Path(name).stem}' for name in (self.detector, self.dataset) if name]
        return Path(self.work_dir, f'{self.table.paper}_{self.table.number}{"".join(flags)}.md')

    def check(self) -> list[Run]:
        """Return the runs, or raise ``InputError`` for missing files or a faulty option."""
        from mmsgg.engine.stages import check_stages

        runs = list(self._runs())
        for run in runs:
            check_stages(run.cfg)
        check_files([run.cfg for run in runs])
        return runs

    def run(self, seeds: Sequence[int] = (666,)) -> str:
        """Run what is not finished; return the table, which is also saved after every row.

        A row that fails does not stop the others; an ``InputError`` then names it at the end.
        """
        runs, seeds = self.check(), list(dict.fromkeys(seeds))
        notes, ours = list(self._notes(runs, seeds)), dict[tuple[str, str], dict[str, str]]()
        scores = [column for column in self.table.columns if column not in COSTS]
        faults: list[str] = []
        for run in runs:
            folders = [run.folder / run.name / f'seed_{seed}' for seed in seeds]
            cells = ours[run.row.name, run.task] = dict.fromkeys(self.table.columns, 'failed')
            try:
                compare({run.name: run.cfg}, seeds, run.folder, scores or ['R@100'])
                cells |= {column: _figure(column, run.cfg, folders) for column in cells}
            except InputError as error:
                faults.append(f'{run.row.name} ({run.task}): {error}')
            with atomic_write(self.file) as file:
                file.write(f'{self.table.as_markdown(ours, notes)}\n'.encode())
        if faults:
            raise InputError('\n'.join([f'The table is in {self.file}, but lacks:', *faults]))
        return self.table.as_markdown(ours, notes)

    def _runs(self) -> Iterator[Run]:
        table, dataset = self.table, self.dataset or self.table.dataset
        for task in table.tasks:
            for row in table.rows:
                # A wheel has no projects/.
                if row.config is None or not (path := CONFIGS.parent / row.config).is_file():
                    continue
                detector = self.detector or row.detector
                options = table.options | row.options | (self.options or {})
                cfg = load_config(path, task, dataset, self.data_root, detector, options)
                parts = f'{Path(detector).stem}_{Path(dataset).stem}'
                if cfg.get('recipe') and not cfg.get('detector_from'):
                    cfg.detector_from = str(Path(self.pretrained, f'{parts}.safetensors'))
                if model_config(cfg)['word_vectors']['type'] == 'GloveWordVectors':
                    cfg.word_vectors.setdefault('path', str(self.pretrained))
                # Only runs with equal settings may share a folder.
                changed = [str(value) for value in (table.options | row.options).values()]
                folder = Path(self.work_dir, f'{parts}_{task}')
                yield Run(row, task, cfg, folder, '_'.join([path.stem, *changed]))

    def _notes(self, runs: Sequence[Run], seeds: Sequence[int]) -> Iterator[str]:
        """Say what our figures are of, and all that keeps them from comparing with the paper's."""
        if not runs:
            return
        test = build_dataset(runs[0].cfg).split('test')
        images, causes = len(test.related_images()), []
        if not all(run.cfg.get('recipe') for run in runs):
            causes.append(f'--detector {self.detector} gives a compact model')
        elif any(self.detector not in (None, run.row.detector) for run in runs):
            causes.append(f'the paper has another detector than {self.detector}')
        if self.dataset not in (None, self.table.dataset):
            causes.append(f'the paper has another dataset than {self.dataset}')
        elif images != (expected := TEST_IMAGES.get(self.table.dataset, images)):
            causes.append(f"the paper's test split has {expected:,} images")
        if causes:
            yield f"**Our figures do not compare with the paper's: {', and '.join(causes)}.**"
        changes = ' '.join(f'{k}={v}' for k, v in (self.options or {}).items() if k != 'device')
        yield (
            f'Ours are the mean over the seeds {list(seeds)}, on the {images:,} test images with '
            f'relations of {test.source}.' + f' Changed options: `{changes}`.' * bool(changes)
        )


def _figure(column: str, cfg: Config, folders: Sequence[Path]) -> str:
    """Return the mean of one column over the runs of the seeds."""
    if cost := COSTS.get(column):
        return cost.text(statistics.fmean(cost.measure(cfg, folder) for folder in folders))
    scores = (read_json(folder / 'metrics.json')[column] for folder in folders)
    values = [score for score in scores if score is not None]
    return f'{statistics.fmean(values):.1f}' if values else 'none'
