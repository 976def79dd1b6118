from pathlib import Path
from typing import Any

from mmengine import Config

from mmsgg.datasets import SceneGraphDataset
from mmsgg.registry import TASK_UTILS

from ..hooks.checkpoints import BEST, LATEST
from ..runner import SceneGraphRunner
from .base import Stage


@TASK_UTILS.register_module()
class TrainStage(Stage):
    """Trains with a fresh optimiser and schedule, and hands over its best validation weights."""

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        self.train(cfg, dataset)

    def train(self, cfg: Config, dataset: SceneGraphDataset) -> SceneGraphRunner:
        latest = Path(cfg.work_dir, LATEST)
        for half_written in Path(cfg.work_dir).glob('.*.partial'):  # left by a kill
            half_written.unlink(missing_ok=True)
        cfg.resume = latest.exists()
        if cfg.resume:
            cfg.load_from = str(latest)
        runner = SceneGraphRunner.from_cfg(cfg, dataset)
        runner.train()
        return runner

    def hand_over(self, folder: Path) -> dict[str, Any]:
        return {'load_from': str(folder / BEST)}


@TASK_UTILS.register_module()
class DetectorStage(TrainStage):
    """Trains the config's detector alone, by its mAP, and hands it to the later stages."""

    def configure(self, cfg: Config) -> None:
        cfg.model = dict(
            type='DetectionModel', task='sgdet', detector=cfg.model.get('detector', {})
        )
        cfg.val_evaluator = cfg.test_evaluator = dict(type='DetectionMetric')
        cfg.default_hooks.checkpoint.watch = 'mAP'

    def hand_over(self, folder: Path) -> dict[str, Any]:
        return {'detector_from': str(folder / BEST)}
