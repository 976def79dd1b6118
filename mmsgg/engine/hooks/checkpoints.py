import math
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, is_main_process
from mmengine.hooks import Hook

from mmsgg.evaluation.score_files import as_plain
from mmsgg.registry import HOOKS
from mmsgg.utils import InputError

from ..checkpoint import Checkpoint

BEST, LATEST = 'best.safetensors', 'latest.safetensors'


@HOOKS.register_module()
class CheckpointKeeperHook(Hook):
    """After each validation, replaces the latest checkpoint, and the best one if it is beaten.

    mmengine's CheckpointHook pickles, and deletes the best checkpoint before it writes the next.

    Args:
        watch: The validation score that decides; higher is better. With None, the last weights win.
    """

    priority = 'VERY_LOW'

    def __init__(self, watch: str | None) -> None:
        self.watch = watch
        self.best = -math.inf

    def before_train(self, runner: Any) -> None:
        path = Path(runner.work_dir, BEST)
        if runner.iter and is_main_process() and path.exists():
            self.best = Checkpoint.read(path).info['score']

    def after_unvalidated_round(self, runner: Any) -> None:
        """Without a score, the last weights count as the best."""
        for name in (BEST, LATEST):
            runner.save(Path(runner.work_dir, name), 0, resumable=name == LATEST)
        barrier()

    def after_val_epoch(self, runner: Any, metrics: dict[str, Any] | None = None) -> None:
        if self.watch is None:
            return self.after_unvalidated_round(runner)
        scores = {key: value for key, value in as_plain(metrics or {}).items() if value is not None}
        if self.watch not in scores:
            raise InputError(f'Cannot watch {self.watch}: validation gives {", ".join(scores)}.')
        if (score := scores[self.watch]) > self.best:
            self.best = score
            runner.save(Path(runner.work_dir, BEST), score, resumable=False)
            runner.logger.info(f'Best {self.watch} so far: {score:.2f} at step {runner.iter}')
        runner.save(Path(runner.work_dir, LATEST), score, resumable=True)
        barrier()
