"""Chaining the stages of a config: each is an ordinary run in a folder of its own."""

import copy
import gc

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import stage_config
from mmsgg.datasets import SceneGraphDataset
from mmsgg.registry import TASK_UTILS

from ..work_dir import WorkDir
from .base import Stage


def open_stage(cfg: Config, name: str) -> tuple[Stage, Config]:
    """Return the stage ``name`` and its own config."""
    stage: Stage = TASK_UTILS.build({'type': cfg.stages[name].get('type', 'TrainStage')})
    own = stage_config(cfg, name)
    stage.configure(own)
    return stage, own


def run_stages(cfg: Config, dataset: SceneGraphDataset, work_dir: WorkDir) -> Config:
    """Run the stages that ``work_dir`` has not finished.

    Returns:
        The config of the last stage, with everything that the stages handed over.
    """
    cfg = copy.deepcopy(cfg)
    for number, name in enumerate(cfg.stages, 1):
        stage, own = open_stage(cfg, name)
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
