from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from mmengine import Config

from mmsgg.datasets import SceneGraphDataset


class Stage(ABC):
    """One step of a run. It writes only into ``cfg.work_dir``, its own folder."""

    def configure(self, cfg: Config) -> None:  # noqa: B027
        """Change the stage's own config as its kind requires."""

    @abstractmethod
    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Do the work, or continue it if the folder holds an interrupted attempt."""

    @abstractmethod
    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Return the config options through which later stages use the result in ``folder``."""
