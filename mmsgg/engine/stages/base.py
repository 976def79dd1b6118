"""The contract of stages."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from mmengine import Config

from mmsgg.datasets import SceneGraphDataset


class Stage(ABC):
    """One step of a run. It writes only into ``cfg.work_dir``, its own folder."""

    #: The keys of its own that it reads from its config; None for any.
    options: tuple[str, ...] | None = None
    #: Whether a run that ends with it has a model to validate and test.
    scored = True

    def configure(self, cfg: Config) -> None:  # noqa: B027
        """Change the stage's own config as its kind requires."""

    def compile(self, cfg: Config) -> Config | None:
        """Return the complete config of the Runner that it uses, if it uses one."""
        return None

    def inputs(self, cfg: Config) -> dict[str, Any]:
        """Return the options that its result may depend on. Stages with equal ones are shared."""
        return {key: part for key, part in cfg.to_dict().items() if key != 'stages'}

    def adopt(self, cfg: Config) -> None:  # noqa: B027
        """Mend any paths in its folder, which was copied from an equal stage of another run."""

    @abstractmethod
    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Do the work, or continue it if the folder holds an interrupted attempt."""

    @abstractmethod
    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Return the config options through which later stages use the result in ``folder``."""
