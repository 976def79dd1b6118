"""Chaining the stages of a config: each is an ordinary run in a folder of its own."""

import copy
import gc
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import stage_config
from mmsgg.datasets import SceneGraphDataset
from mmsgg.registry import TASK_UTILS

from .hooks.checkpoints import BEST, LATEST
from .runner import SceneGraphRunner
from .work_dir import WorkDir


class Stage(ABC):
    """One step of a run. It writes only into ``cfg.work_dir``, its own folder."""

    @abstractmethod
    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Do the work, or continue it if the folder holds an interrupted attempt."""

    @abstractmethod
    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Return the config options through which later stages use the result in ``folder``."""


@TASK_UTILS.register_module()
class TrainStage(Stage):
    """Trains with a fresh optimiser and schedule, and hands over its best validation weights."""

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        latest = Path(cfg.work_dir, LATEST)
        cfg.resume = latest.exists()
        if cfg.resume:
            cfg.load_from = str(latest)
        SceneGraphRunner.from_cfg(cfg, dataset).train()

    def hand_over(self, folder: Path) -> dict[str, Any]:
        return {'load_from': str(folder / BEST)}


def run_stages(cfg: Config, dataset: SceneGraphDataset, work_dir: WorkDir) -> Config:
    """Run the stages that ``work_dir`` has not finished.

    Returns:
        The config of the last stage, with everything that the stages handed over.
    """
    cfg = copy.deepcopy(cfg)
    for number, name in enumerate(cfg.stages, 1):
        stage: Stage = TASK_UTILS.build({'type': cfg.stages[name].get('type', 'TrainStage')})
        own = stage_config(cfg, name)
        own.work_dir, own.stage = str(work_dir.path / name), name
        if name not in work_dir.finished:
            print_log(f'Stage {number} of {len(cfg.stages)}: {name}', 'current')
            stage.run(copy.deepcopy(own), dataset)
            work_dir.finish(name)
            gc.collect()  # a Runner and its loops refer to each other
        handed = stage.hand_over(work_dir.path / name)
        cfg.merge_from_dict(handed)
        own.merge_from_dict(handed)
    return own
