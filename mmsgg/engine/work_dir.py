"""A run's folder: what it has finished, and where an earlier run's results go."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine import Config
from mmengine.dist import broadcast_object_list, is_main_process, master_only
from mmengine.logging import print_log

from mmsgg.analysis.files import ANALYSIS
from mmsgg.config import differences
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.scores import VAL_SCORES, as_plain, info_path
from mmsgg.utils import InputError, read_json, set_aside, write_json

from .hooks.checkpoints import BEST, LATEST
from .hooks.pictures import PICTURES

FORMAT_VERSION = 2
PROGRESS, METRICS, MODEL = 'run.json', 'metrics.json', 'model.safetensors'
SCORE_FILES = (METRICS, info_path(Path(METRICS)).name, ANALYSIS)


class WorkDir:
    """Opens ``cfg.work_dir`` for a new or a resumed run, on all ranks.

    A new run moves an earlier one's files to ``previous/``; if ``cfg.load_from`` is among them, it
    is pointed to the new place. With ``cfg.resume``, the settings must be those of the run so far.

    Attributes:
        finished: The names of the stages that need not run again.
    """

    def __init__(self, cfg: Config, settings: dict[str, Any]) -> None:
        self.path, self.settings = Path(cfg.work_dir), as_plain(settings)
        self.splits = 'by_position' if cfg.get('splits_by_position') else 'by_name'
        self.finished: list[str] = []
        self.moved: dict[Any, Any] = {}
        self.load_from: str | None = cfg.load_from
        if is_main_process():
            self._open(cfg)
        shared = [self.finished, self.load_from]
        broadcast_object_list(shared)
        self.finished, cfg.load_from = shared

    def finish(self, stage: str) -> None:
        """Record that a stage need not run again."""
        self.finished.append(stage)
        self._record()

    def _open(self, cfg: Config) -> None:
        stages = list(cfg.stages)
        earlier = read_json(self.path / PROGRESS) if (self.path / PROGRESS).exists() else None
        names = [*stages, *(earlier['settings']['stages'] if earlier else ())]
        results = [*names, *SCORE_FILES, VAL_SCORES, MODEL, PICTURES, PROGRESS, 'report.html']
        if isinstance(cfg.resume, str):
            self._adopt(Path(cfg.resume), stages, results)
        elif cfg.resume and earlier:
            check_settings(earlier, self.settings, self.path)
            self.finished, self.moved = earlier['finished'], earlier.get('moved', {})
        else:
            if cfg.resume:
                print_log(f'{self.path} holds no run to resume; starting one.', 'current')
            self.load_from = self._clear(results, cfg.load_from)
            self.moved = {cfg.load_from: self.load_from} if self.load_from != cfg.load_from else {}
        self._record()

    def _adopt(self, checkpoint: Path, stages: list[str], results: list[str]) -> None:
        """Make ``checkpoint`` the latest of its stage, with nothing after it."""
        saved = Checkpoint.read(checkpoint)
        if saved.training is None or saved.info['stage'] not in stages:
            raise InputError(
                f'{checkpoint} cannot be resumed: that takes the {LATEST} of one of the stages '
                f'{", ".join(stages)}. To start from its weights, pass --cfg-options load_from=...'
            )
        origin = checkpoint.resolve().parent.parent
        if (origin / PROGRESS).exists():
            check_settings(read_json(origin / PROGRESS), self.settings, origin)
        stage = saved.info['stage']
        self.finished = stages[: stages.index(stage)]
        if checkpoint.resolve() == (self.path / stage / LATEST).resolve():
            self._clear([name for name in results if name not in (*self.finished, stage)], None)
            return
        source = Path(str(self._clear(results, str(checkpoint))))
        # Later stages read what earlier ones left, such as new labels.
        for name in self.finished:
            if (folder := source.resolve().parent.with_name(name)).is_dir():
                shutil.copytree(folder, self.path / name)
        (self.path / stage).mkdir(parents=True)
        shutil.copyfile(source, self.path / stage / LATEST)
        shutil.copyfile(
            best if (best := source.with_name(BEST)).exists() else source, self.path / stage / BEST
        )

    def _clear(self, names: list[str], needed: str | None) -> str | None:
        """Set ``names`` aside; return where the file ``needed`` is afterwards."""
        resolved = None if needed is None else Path(needed).resolve()
        if folder := set_aside(self.path, names):
            print_log(f'Moved the results of an earlier run to {folder}', 'current')
            if resolved and not resolved.exists() and resolved.is_relative_to(self.path.resolve()):
                return str(folder / resolved.relative_to(self.path.resolve()))
        return needed

    @master_only
    def _record(self) -> None:
        content = dict(
            format_version=FORMAT_VERSION,
            splits=self.splits,
            moved=self.moved,
            finished=self.finished,
            settings=self.settings,
        )
        write_json(self.path / PROGRESS, content)


@contextmanager
def locked(work_dir: str | Path) -> Iterator[None]:
    """Keep other runs out of a work dir. The lock ends with the process, even a killed one."""
    if not is_main_process():
        yield
        return
    Path(work_dir).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(Path(work_dir, '.lock')).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f'Another run is using {work_dir}. Give this one another --work-dir.'
        ) from None
    with held:
        yield


def earlier_run(cfg: Config) -> dict[str, Any] | None:
    """Return the ``run.json`` of the run that ``cfg`` resumes, if it resumes one."""
    named = isinstance(cfg.resume, str)
    path = Path(Path(cfg.resume).resolve().parent.parent if named else cfg.work_dir, PROGRESS)
    return read_json(path) if cfg.resume and path.exists() else None


def continue_as_begun(cfg: Config) -> None:
    """Change ``cfg`` so that a resumed run keeps the rules and the files that it began with."""
    if (earlier := earlier_run(cfg)) is None:
        return
    if earlier.get('splits') != 'by_name':  # format 1, in which stages won over the command line
        cfg.splits_by_position, cfg.given_options = True, []
    for name, began in (earlier['settings'].get('stages') or {}).items():
        # A self-training stage that began without this option keeps its whole schedule.
        if 'large_dataset' in (stage := cfg.stages.get(name, {})) and 'type' not in began:
            del stage['large_dataset'], stage['type']
    cfg.load_from = earlier.get('moved', {}).get(cfg.load_from, cfg.load_from)


def changed_settings(earlier: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """Describe how ``settings`` differ from the saved ones. An earlier format has fewer."""
    return differences(earlier, {key: settings.get(key) for key in earlier})


def check_settings(earlier: dict[str, Any], settings: dict[str, Any], folder: Path) -> None:
    """Refuse to resume the run whose ``run.json`` is ``earlier``, unless it had these settings."""
    if earlier['format_version'] > FORMAT_VERSION:
        raise InputError(f'{folder / PROGRESS} needs a newer mmsgg.')
    if changes := changed_settings(earlier['settings'], settings):
        raise InputError(
            f'Cannot resume the run in {folder}, which had other settings:\n  '
            + '\n  '.join(changes[:5])
            + '\nRepeat its command with --resume added, or start anew without --resume.'
        )
