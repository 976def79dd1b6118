"""The default training loop."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.runner import BaseLoop, Runner

from mmsgg.datasets.samplers import ResumableSampler
from mmsgg.registry import LOOPS
from mmsgg.utils import InputError

from ..hooks.data import data_hook


@LOOPS.register_module()
class SizedTrainLoop(BaseLoop):
    """A loop over steps whose length follows the dataset, in rounds that each end in validation.

    A round's random numbers and batches depend only on the seed and the step at which it starts,
    so a resumed run repeats an unbroken one. mmengine's loop would load every earlier batch again.

    Args:
        epochs: Passes over the training images, or the unlabelled ones if those are more. With
            None, the stage has ``max_iters`` steps on any dataset and any number of ranks.
        min_iters: A small dataset gets at least this many steps.
        max_iters: A large one gets at most this many; it wins over ``min_iters``.
        validations: The number of rounds.
    """

    max_epochs, val_begin = 1, 1

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        epochs: float | None = None,
        min_iters: int = 1,
        max_iters: int | None = None,
        validations: int = 1,
    ) -> None:
        super().__init__(runner, dataloader)
        batches = data_hook(runner).fit(runner, self.dataloader)
        if epochs is not None:
            steps = max(math.ceil(epochs * batches / runner.world_size), min_iters)
        elif max_iters:
            steps = max_iters
        else:
            raise InputError('A stage needs a length: set train_cfg.epochs or train_cfg.max_iters.')
        self.max_iters = min(steps, max_iters or steps)
        # A round that ended within an accumulation of gradients could not be resumed exactly.
        accumulated = runner.cfg.optim_wrapper.get('accumulative_counts', 1)
        self.val_interval = accumulated * math.ceil(self.max_iters / validations / accumulated)
        self._epoch = self._iter = 0  # mmengine's resume sets these
        self.stop_training = False  # and its EarlyStoppingHook this
        self._batches: Any = None

    @property
    def epoch(self) -> int:
        """Always 0: mmengine counts a loop over steps as one epoch."""
        return self._epoch

    @property
    def iter(self) -> int:
        """How many steps are done."""
        return self._iter

    def run(self) -> torch.nn.Module:
        """Train until the last step, or until a hook or a scheduler ends the stage."""
        self.runner.call_hook('before_train')
        self.runner.call_hook('before_train_epoch')
        while self._iter < self.max_iters and not self._stopped():
            self._run_round()
            if self.runner.val_loop is None:
                self.runner.call_hook('after_unvalidated_round')
            else:
                self.runner.val_loop.run()
        self.runner.call_hook('after_train_epoch')
        self.runner.call_hook('after_train')
        return self.runner.model

    def _stopped(self) -> bool:
        schedulers: Any = self.runner.param_schedulers or []
        return self.stop_training or any(getattr(one, 'finished', False) for one in schedulers)

    def _run_round(self) -> None:
        runner: Any = self.runner
        torch.manual_seed(
            np.random.default_rng([runner.seed, runner.rank, self._iter]).integers(2**62)
        )
        if isinstance(sampler := self.dataloader.sampler, ResumableSampler):
            sampler.position = self._iter * runner.cfg.train_dataloader.batch_size
            self._batches = None
        self._batches = self._batches or self._endless()
        runner.model.train()
        for data in itertools.islice(
            self._batches, min(self.val_interval, self.max_iters - self._iter)
        ):
            runner.call_hook('before_train_iter', batch_idx=self._iter, data_batch=data)
            losses = runner.model.train_step(data, optim_wrapper=runner.optim_wrapper)
            runner.call_hook(
                'after_train_iter', batch_idx=self._iter, data_batch=data, outputs=losses
            )
            self._iter += 1
            if self.stop_training:
                break

    def _endless(self) -> Iterator[Any]:
        """Start again whenever one of mmengine's samplers ends."""
        for epoch in itertools.count(1):
            yield from self.dataloader
            self.dataloader.sampler.set_epoch(epoch)
