"""The stages that train a model and hand over its weights."""

from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process

from mmsgg.datasets import SceneGraphDataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.registry import TASK_UTILS
from mmsgg.utils import atomic_write
from mmsgg.utils.hub import is_pretrained

from ..hooks.checkpoints import BEST, LATEST
from ..runners import build_runner
from .base import Stage
from .compiling import as_python, compile_stage


@TASK_UTILS.register_module()
class TrainStage(Stage):
    """Trains with a fresh optimiser and schedule, and hands over its best validation weights."""

    options: tuple[str, ...] | None = ()

    def compile(self, cfg: Config) -> Config:
        """Return the config that is written to the stage's ``config.py``."""
        return compile_stage(cfg)

    def inputs(self, cfg: Config) -> dict[str, Any]:
        """Return its Runner's config and its own options."""
        if self.options is None:
            return super().inputs(cfg)
        own = cfg.to_dict()
        return self.compile(cfg).to_dict() | {key: own.get(key) for key in self.options}

    def adopt(self, cfg: Config) -> None:
        """Point ``config.py`` and mmengine's ``last_checkpoint`` to this run's files."""
        if (path := Path(cfg.work_dir, 'last_checkpoint')).exists():
            path.write_bytes(str(path.with_name(LATEST)).encode())
        if Path(cfg.work_dir, 'config.py').exists():
            self._write_config(cfg)

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Train, or resume from the latest checkpoint."""
        self.train(cfg)

    def train(self, cfg: Config) -> Any:
        """Write ``config.py``, train or resume it, and return the Runner."""
        cfg.resume, folder = False, Path(cfg.work_dir)
        if is_main_process():
            for half_written in folder.glob('.*.partial'):  # left by a kill
                half_written.unlink(missing_ok=True)
            self._write_config(cfg)
        if (latest := folder / LATEST).exists():
            cfg.resume, cfg.load_from = True, str(latest)
            # A stage that began with one group of weights, as those of format 1 did, must keep it.
            training = Checkpoint.read(latest).training
            if training is not None and len(training['optimizer']['param_groups']) == 1:
                cfg.optim_wrapper.by_module = False
        runner = build_runner(self.compile(cfg))
        runner.train()
        return runner

    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Set ``load_from``."""
        return {'load_from': str(folder / BEST)}

    def _write_config(self, cfg: Config) -> None:
        cfg.resume = False
        with atomic_write(Path(cfg.work_dir, 'config.py')) as file:
            file.write(as_python(self.compile(cfg)).encode())


@TASK_UTILS.register_module()
class DetectorStage(TrainStage):
    """Trains the config's detector alone, by its mAP, and hands it to the later stages."""

    def configure(self, cfg: Config) -> None:
        """Replace the model by its detector, and the metric by mAP."""
        cfg.model = dict(
            type='DetectionModel', task='sgdet', detector=cfg.model.get('detector', {})
        )
        if is_pretrained(cfg.get('load_from')):  # a relation network, for a later stage
            cfg.load_from = None
        cfg.val_evaluator = cfg.test_evaluator = dict(type='DetectionMetric')
        cfg.default_hooks.checkpoint.watch = 'mAP'

    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Set ``detector_from``."""
        return {'detector_from': str(folder / BEST)}
