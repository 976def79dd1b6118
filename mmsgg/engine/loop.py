import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_reduce, broadcast
from mmengine.runner import BaseLoop, Runner

from mmsgg.registry import LOOPS
from mmsgg.utils import InputError

# Steps in which a run must meet an annotated pair.
PATIENCE = 20


@LOOPS.register_module()
class SizedTrainLoop(BaseLoop):
    """A loop over steps whose length follows the dataset, in rounds that each end in validation.

    A round's random numbers and batches depend only on the seed and the step at which it starts,
    so a resumed run repeats an unbroken one. mmengine's loop would load every earlier batch again.

    Args:
        epochs: Passes over the training images, or the unlabelled ones if those are more.
        min_iters: A small dataset gets at least this many steps.
        max_iters: A large one gets at most this many; it wins over ``min_iters``.
        validations: The number of rounds.
    """

    epoch, max_epochs, val_begin = 0, 1, 1

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        epochs: float,
        min_iters: int,
        max_iters: int,
        validations: int,
    ) -> None:
        super().__init__(runner, dataloader)
        self.unlabelled = getattr(runner, 'unlabelled_dataloader', None)
        batches = max(len(self.dataloader), len(self.unlabelled or ()))
        steps = math.ceil(epochs * batches / runner.world_size)
        self.max_iters = min(max(steps, min_iters), max_iters)
        self.val_interval = math.ceil(self.max_iters / validations)
        self.iter = 0
        self.stop_training = False  # for mmengine's EarlyStoppingHook

    def run(self) -> torch.nn.Module:
        self.resumed = self.iter > 0
        self.runner.call_hook('before_train')
        self.runner.call_hook('before_train_epoch')
        while self.iter < self.max_iters and not self._stopped():
            self._run_round()
            # Batch norm statistics drift apart over ranks; all must score the model that is saved.
            for buffer in self.runner.model.buffers():
                broadcast(buffer)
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

    def _check_positives(self) -> None:
        runner: Any = self.runner
        if (positives := getattr(runner.graph_model, 'positives', None)) is None or self.resumed:
            return
        all_reduce(total := positives.clone())
        if not total:
            raise InputError(
                f'The first {PATIENCE} steps of {runner.work_dir} had no annotated pair, so the '
                'head would learn only background. In SGDet, the detector must find both boxes of '
                'a relation with their classes: check its mAP. Else, check model.pair_sampler.'
            )

    def _from_here(self, loader: Any) -> Iterator[dict[str, Any]]:
        loader.sampler.position = self.iter * loader.batch_size
        return iter(loader)

    def _run_round(self) -> None:
        runner: Any = self.runner
        torch.manual_seed(
            np.random.default_rng([runner.seed, runner.rank, self.iter]).integers(2**62)
        )
        batches = self._from_here(self.dataloader)
        if self.unlabelled is not None:
            both = zip(batches, self._from_here(self.unlabelled), strict=True)
            batches = (data | {'unlabelled': more['batch']} for data, more in both)
        runner.model.train()
        for data in itertools.islice(batches, min(self.val_interval, self.max_iters - self.iter)):
            runner.call_hook('before_train_iter', batch_idx=self.iter, data_batch=data)
            losses = runner.model.train_step(data, optim_wrapper=runner.optim_wrapper)
            runner.graph_model.after_step()
            runner.call_hook(
                'after_train_iter', batch_idx=self.iter, data_batch=data, outputs=losses
            )
            self.iter += 1
            if self.iter == PATIENCE:
                self._check_positives()
            # The logger has already read the loss from the device.
            if not math.isfinite(runner.message_hub.get_scalar('train/loss').current()):
                image_ids = [sample.image_id for sample in data['samples']]
                raise InputError(
                    f'The loss is not finite at step {self.iter} of {runner.work_dir}, on the '
                    f'images {image_ids}. Check their boxes, or lower the learning rate.'
                )
