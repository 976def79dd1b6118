"""A run's folder: what it has finished, and where an earlier run's results go."""

import shutil
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import broadcast_object_list, get_world_size, is_main_process, master_only
from mmengine.logging import print_log

from mmsgg.config import differences, is_scored, model_config
from mmsgg.datasets import SceneGraphDataset
from mmsgg.evaluation.score_files import info_path
from mmsgg.utils import InputError, read_json, set_aside, write_json

from .checkpoint import Checkpoint
from .hooks.checkpoints import BEST, LATEST
from .hooks.pictures import PICTURES

FORMAT_VERSION = 2
PROGRESS, METRICS, MODEL = 'run.json', 'metrics.json', 'model.safetensors'
SCORE_FILES = (METRICS, info_path(Path(METRICS)).name)
SETTINGS = (
    'stages',
    'train_cfg',
    'optim_wrapper',
    'param_scheduler',
    'auto_scale_lr',
    'randomness',
    'detector_from',
    'encoder_from',
    'train_relations',
    'unlabelled',
)


class WorkDir:
    """Opens ``cfg.work_dir`` for a new or a resumed run, on all ranks.

    A new run moves an earlier one's files to ``previous/``; if ``cfg.load_from`` is among them, it
    is pointed to the new place. With ``cfg.resume``, the settings must be those of the run so far.

    Attributes:
        finished: The names of the stages that need not run again.
    """

    def __init__(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        self.path = Path(cfg.work_dir)
        self.settings = run_settings(cfg, dataset)
        self.splits = 'by_position' if dataset.splits_by_position else 'by_name'
        self.finished: list[str] = []
        if is_main_process():
            self._open(cfg)
        shared = [self.finished, cfg.load_from]
        broadcast_object_list(shared)
        self.finished, cfg.load_from = shared

    def finish(self, stage: str) -> None:
        self.finished.append(stage)
        self._record()

    def _open(self, cfg: Config) -> None:
        stages = list(cfg.stages)
        earlier = read_json(self.path / PROGRESS) if (self.path / PROGRESS).exists() else None
        names = [*stages, *(earlier['settings']['stages'] if earlier else ())]
        results = [*names, *SCORE_FILES, MODEL, PICTURES, PROGRESS, 'report.html']
        if isinstance(cfg.resume, str):
            self._adopt(Path(cfg.resume), stages, results)
        elif cfg.resume and earlier:
            self._check(earlier, self.path)
            self.finished = earlier['finished']
        else:
            if cfg.resume:
                print_log(f'{self.path} holds no run to resume; starting one.', 'current')
            cfg.load_from = self._clear(results, cfg.load_from)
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
            self._check(read_json(origin / PROGRESS), origin)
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

    def _check(self, earlier: dict[str, Any], folder: Path) -> None:
        if earlier['format_version'] > FORMAT_VERSION:
            raise InputError(f'{folder / PROGRESS} needs a newer mmsgg.')
        if changes := differences(earlier['settings'], self.settings):
            raise InputError(
                f'Cannot resume the run in {folder}, which had other settings:\n  '
                + '\n  '.join(changes[:5])
                + '\nRepeat its command with --resume added, or start anew without --resume.'
            )

    @master_only
    def _record(self) -> None:
        content = dict(
            format_version=FORMAT_VERSION,
            splits=self.splits,
            finished=self.finished,
            settings=self.settings,
        )
        write_json(self.path / PROGRESS, content)


def run_settings(cfg: Config, dataset: SceneGraphDataset) -> dict[str, Any]:
    """Return what decides the weights that a run ends with."""
    splits = ('train', 'val') if is_scored(cfg) else ('train',)
    return {
        'annotations': {split: dataset.split(split).digest() for split in splits},
        'model': model_config(cfg),
        'ranks': get_world_size(),
        'batch_size': cfg.train_dataloader.batch_size,
        **{key: cfg.get(key) for key in SETTINGS},
    }
