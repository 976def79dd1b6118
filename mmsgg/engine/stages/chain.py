"""Chaining the stages of a config: each is an ordinary run in a folder of its own."""

import copy
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import stage_config
from mmsgg.config.checks import check_compiled, check_defaults, check_parts
from mmsgg.config.keys import STAGE_KEYS, check_keys
from mmsgg.config.parts import dataset_source
from mmsgg.datasets import SceneGraphDataset
from mmsgg.datasets.sources import shared_source
from mmsgg.registry import TASK_UTILS

from ..work_dir import WorkDir
from .base import Stage
from .store import StageStore, stage_key


def build_stage(cfg: Config, name: str) -> Stage:
    """Return the stage ``name`` of a config."""
    check_parts({'stages': {name: (kind := {'type': cfg.stages[name].get('type', 'TrainStage')})}})
    return TASK_UTILS.build(kind)


def open_stage(cfg: Config, name: str) -> tuple[Stage, Config]:
    """Return the stage ``name`` and its own config."""
    stage, own = build_stage(cfg, name), stage_config(cfg, name)
    stage.configure(own)
    return stage, own


def is_scored(cfg: Config) -> bool:
    """Tell whether a run validates and tests. One that ends with pretraining does not."""
    return build_stage(cfg, list(cfg.stages)[-1]).scored


def plan_stages(cfg: Config) -> Iterator[tuple[Stage, Config]]:
    """Yield each stage with its own config, which has what the earlier stages hand over.

    A stage is asked what it hands over only once the next is wanted, and so after it has run.
    """
    cfg = copy.deepcopy(cfg)
    for name in list(cfg.stages):
        stage, own = open_stage(cfg, name)
        own.work_dir, own.stage = str(folder := Path(cfg.work_dir, name)), name
        yield stage, own
        cfg.merge_from_dict(stage.hand_over(folder))


def check_stages(cfg: Config) -> dict[str, Config]:
    """Refuse any key that nothing reads; return the Runner config of each stage that has one."""
    tree, compiled = cfg.to_dict(), dict[str, Config]()
    check_parts({'dataset': tree['dataset']})
    for name, values in tree['stages'].items():
        if (options := build_stage(cfg, name).options) is not None:
            check_keys(values, ('type', *STAGE_KEYS, *options), {}, f'stages.{name}.')
            check_parts({key: values[key] for key in options if key in values})
    for stage, own in plan_stages(cfg):
        if (runner_config := stage.compile(own)) is not None:
            check_compiled(compiled.setdefault(own.stage, runner_config))
    check_defaults(cfg, [one.model.to_dict() for one in compiled.values()])
    return compiled


def stage_keys(cfg: Config, settings: dict[str, Any]) -> dict[str, str]:
    """Return by name the key of each stage in a :class:`StageStore`, given the run's settings."""
    keys, key = {}, ''
    for stage, own in plan_stages(cfg):
        key = keys[own.stage] = stage_key(stage, own, settings, key)
    return keys


def run_stages(
    cfg: Config, dataset: SceneGraphDataset, work_dir: WorkDir, store: StageStore | None = None
) -> Config:
    """Run the stages that ``work_dir`` has not finished, or take them from the ``store``.

    Returns:
        The config of the last stage, with everything that the stages handed over.
    """
    for number, (stage, own) in enumerate(plan_stages(cfg), 1):
        if own.stage not in work_dir.finished:
            print_log(f'Stage {number} of {len(cfg.stages)}: {own.stage}', 'current')
            with shared_source(dataset_source(cfg), dataset):
                if store is None:
                    stage.run(copy.deepcopy(own), dataset)
                else:
                    store.run(stage, copy.deepcopy(own), dataset)
            work_dir.finish(own.stage)
            gc.collect()  # a Runner and its loops refer to each other
    own.merge_from_dict(stage.hand_over(Path(own.work_dir)))
    return own
