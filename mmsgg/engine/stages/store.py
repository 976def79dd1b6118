"""Finished stages that several runs share, each under a hash of all that decides its result."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock
from mmengine import Config
from mmengine.logging import print_log

from mmsgg.datasets import SceneGraphDataset
from mmsgg.io.scores import as_plain
from mmsgg.utils import set_aside

from ..settings import code_digest
from .base import Stage

# These change neither the weights of a stage nor what it hands over.
INCIDENTAL = ('work_dir', 'resume', 'device', 'log_level', 'test_evaluator', 'given_options')


def stage_key(stage: Stage, cfg: Config, settings: dict[str, Any], before: str) -> str:
    """Return the hash that two stages have in common only if they give the same result.

    Args:
        cfg: The stage's own config.
        settings: The run's, for their hashes of the annotations and of the input files.
        before: The key of the stage before it, or ''.
    """
    kind = {'type': type(stage).__name__}
    tree = {key: part for key, part in stage.inputs(cfg).items() if key not in INCIDENTAL}
    contents = dict(settings['contents'])
    if not tree.keys() & {'unlabelled', 'unlabelled_dataloader'}:
        contents.pop('unlabelled', None)
    handed_over = str(Path(cfg.work_dir).parent / '_')[:-1]

    def portable(value: Any) -> Any:
        # `before` stands for the files of the earlier stages, wherever this run keeps them.
        if isinstance(value, dict):
            return {key: portable(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(portable, value))
        return value.removeprefix(handed_over) if isinstance(value, str) else value

    code = code_digest([Config({'stage': kind, 'inputs': tree}, format_python_code=False)])
    what = [before, kind, portable(as_plain(tree)), settings['annotations'], contents, code]
    # The order of the debiasers counts, so the keys are not sorted.
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:24]


class StageStore:
    """A folder of finished stages. Deleting it loses nothing: each run has its own copy.

    Args:
        keys: Those of one run's stages, by name.
    """

    def __init__(self, root: Path, keys: dict[str, str]) -> None:
        self.root, self.keys = root, keys

    def first_missing(self) -> str | None:
        """Return the key of the run's first stage that nobody has finished."""
        return next((key for key in self.keys.values() if not (self.root / key).exists()), None)

    def run(self, stage: Stage, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Give the stage's folder its result: that of an equal stage, or else by running it."""
        stored, folder = self.root / self.keys[cfg.stage], Path(cfg.work_dir)
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(stored.with_suffix('.lock')):
            if stored.exists():
                print_log(f'Another run has finished an equal stage; using {stored}', 'current')
                set_aside(folder.parent, [folder.name])
                _copy(stored, folder)
                stage.adopt(cfg)
            else:
                stage.run(cfg, dataset)
                _copy(folder, stored)


def _copy(source: Path, target: Path) -> None:
    """Copy a folder, so that ``target`` exists only once it is whole."""
    partial = target.with_name(f'.{target.name}.partial')
    shutil.rmtree(partial, ignore_errors=True)
    source.mkdir(exist_ok=True)  # a stage need not write anything
    shutil.copytree(source, partial, copy_function=_link_or_copy)
    partial.rename(target)


def _link_or_copy(source: str, target: str) -> None:
    # Checkpoints are only ever replaced whole, so their copies may share the disk space.
    if source.endswith('.safetensors'):
        try:
            return Path(target).hardlink_to(source)
        except OSError:
            pass
    shutil.copy2(source, target)
