"""Keeping the best and the latest checkpoint of a stage."""

import math
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, is_main_process, master_only
from mmengine.hooks import Hook

from mmsgg.config.trees import plain
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.scores import as_plain
from mmsgg.registry import HOOKS
from mmsgg.utils import InputError, atomic_write

from ..runners import model_of, saved_config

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
        self.watch, self.best = watch, -math.inf
        self._saved_at: int | None = None  # None outside training

    def before_train(self, runner: Any) -> None:
        """In a resumed run, read the score to beat."""
        path, self._saved_at = Path(runner.work_dir, BEST), runner.iter
        if runner.iter and is_main_process() and path.exists():
            self.best = Checkpoint.read(path, weights=False).info['score']

    def after_unvalidated_round(self, runner: Any) -> None:
        """Without a score, the last weights count as the best."""
        self._save(runner, 0, (BEST, LATEST))

    def after_val_epoch(self, runner: Any, metrics: dict[str, Any] | None = None) -> None:
        """Save the latest checkpoint, and the best one if the watched score has risen."""
        if self._saved_at is None:
            return
        if self.watch is None:
            return self.after_unvalidated_round(runner)
        scores = {key: value for key, value in as_plain(metrics or {}).items() if value is not None}
        if self.watch not in scores:
            raise InputError(f'Cannot watch {self.watch}: validation gives {", ".join(scores)}.')
        if beaten := (score := scores[self.watch]) > self.best:
            self.best = score
            runner.logger.info(f'Best {self.watch} so far: {score:.2f} at step {runner.iter}')
        self._save(runner, score, (BEST, LATEST) if beaten else (LATEST,))

    def after_train(self, runner: Any) -> None:
        """Save the last weights, if the loop has ended without a validation."""
        # mmengine's loops may end without a validation.
        if self._saved_at != runner.iter and (self.watch is None or runner.val_loop is None):
            self.after_unvalidated_round(runner)
        elif self._saved_at != runner.iter:
            runner.val_loop.run()
        self._saved_at = None

    def _save(self, runner: Any, score: float, names: tuple[str, ...]) -> None:
        _write(runner, score, names)
        self._saved_at = runner.iter
        barrier()


def checkpoint_of(
    runner: Any, weights: dict[str, Any], info: dict[str, Any], training: Any = None
) -> Checkpoint:
    """Return a Runner's model with these weights."""
    meta = model_of(runner).meta
    full = None if meta.full_statistics is meta.statistics else meta.full_statistics
    loader = runner.cfg.get('test_dataloader') or runner.cfg.get('val_dataloader')
    if loader and (pipeline := loader.dataset.get('pipeline')):
        info = info | {'test_pipeline': as_plain(plain(pipeline))}
    parts = saved_config(runner), meta.vocabulary, meta.statistics
    return Checkpoint(*parts, weights, info, training, meta.seen, full)


@master_only
def _write(runner: Any, score: float, names: tuple[str, ...]) -> None:
    info = dict(stage=runner.cfg.get('stage'), iter=runner.iter, seed=runner.seed, score=score)
    content = {
        'meta': info | {'epoch': runner.epoch},
        'state_dict': model_of(runner).state_dict(),
        'optimizer': runner.optim_wrapper.state_dict(),
        'schedulers': [scheduler.state_dict() for scheduler in runner.param_schedulers or []],
    }
    # Here EMAHook puts its average in place of the weights, and keeps those for resuming.
    runner.call_hook('before_save_checkpoint', checkpoint=content)
    info, weights = as_plain(content.pop('meta')), content.pop('state_dict')
    for name in names:
        training = content if name == LATEST else None
        checkpoint_of(runner, weights, info, training).write(Path(runner.work_dir, name))
    # mmengine's `resume=True` looks here.
    with atomic_write(Path(runner.work_dir, 'last_checkpoint')) as file:
        file.write(str(Path(runner.work_dir, LATEST)).encode())
