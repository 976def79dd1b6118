"""A whole config as a runner, for scripts that are written as mmdet's are."""

from typing import Self

from mmengine import Config

from mmsgg.config.loading import complete
from mmsgg.evaluation.scorer import Scores
from mmsgg.registry import RUNNERS
from mmsgg.utils import InputError

from .run import run_training
from .scoring import run_test


@RUNNERS.register_module()
class SceneGraphRunner:
    """What ``RUNNERS.build(cfg)`` gives. It runs all stages, each with mmengine's own Runner."""

    def __init__(self, cfg: Config) -> None:
        self.cfg = complete(cfg)
        self._model: str | None = self.cfg.get('load_from')

    @classmethod
    def from_cfg(cls, cfg: Config) -> Self:
        """Build it as mmengine's registry does."""
        return cls(cfg)

    def train(self) -> Scores:
        """Do what ``tools/train.py`` does, and return the test scores."""
        scores, self._model = run_training(self.cfg), f'{self.cfg.work_dir}/model.safetensors'
        return scores

    def test(self) -> Scores:
        """Do what ``tools/test.py`` does, with the model just trained or else ``cfg.load_from``."""
        if self._model is None:
            raise InputError('There is no model to test: set load_from, or train first.')
        return run_test(self.cfg, self._model)
