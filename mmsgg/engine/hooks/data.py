"""Binding a Runner's datasets to its model."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from mmengine.hooks import Hook

from mmsgg.datasets.cache import DetectorCache
from mmsgg.datasets.samplers import ResumableSampler
from mmsgg.models.debiasers import DataDebiaser
from mmsgg.registry import HOOKS
from mmsgg.utils import InputError

from ..runners import model_of, saved_config, scan


@HOOKS.register_module()
class DataHook(Hook):
    """Shows the debiasers the training annotations, fills the cache, and adds unlabelled images.

    The cache is named by the detector's weights, so it is opened only once those are loaded.
    """

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self.unlabelled: Any = None
        self._fitted = False
        self._cache: DetectorCache | None = None
        self._bound: list[Any] = []
        self._batches: Iterator[dict[str, Any]] | None = None

    def fit(self, runner: Any, loader: Any) -> int:
        """Apply the debiasers to the training ``loader``, once; return the batches of one pass."""
        images, model = loader.dataset, model_of(runner)
        if not self._fitted and images.needs == 'relations':
            selectors = model.debiasers_of(DataDebiaser)
            for debiaser in selectors:
                images.use(debiaser.select(images.graphs))
            for debiaser in model.debiasers:
                debiaser.fit(images.graphs, runner.seed)
            for debiaser in selectors:
                images.repeats *= debiaser.repeats(images.graphs)[images.indices]
            if images.repeats.max() > 1 and not isinstance(loader.sampler, ResumableSampler):
                raise InputError('Resampling repeats images, which only ResumableSampler does.')
        if not self._fitted and (config := runner.cfg.get('unlabelled_dataloader')):
            more = runner.build_dataloader(config, runner.seed)
            runner.logger.info(
                f'Self-training on {len(more.dataset):,} more images, without relations'
            )
            self.unlabelled = more if len(more.dataset) else None
        self._fitted = True
        most = max(len(images), len(self.unlabelled.dataset) if self.unlabelled else 0)
        return math.ceil(most / runner.cfg.train_dataloader.batch_size)

    def bind(self, runner: Any, loader: Any) -> None:
        """Let a loader give what the model takes, from the cache where that is valid."""
        model = model_of(runner)
        if self._cache is None:
            config = saved_config(runner)['detector']
            self._cache, self._bound = (
                DetectorCache(runner.cfg.cache_dir, model.detector, config),
                [],
            )
        if loader not in self._bound:
            loader.dataset.bind(model, self._cache)
            loader._iterator = None  # persistent workers hold the dataset as it was
            self._bound.append(loader)

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        """Forget the cache, because the detector's weights may have changed."""
        self._cache = None

    def before_train(self, runner: Any) -> None:
        """Check all splits, and bind those that training reads."""
        loop, model = runner.train_loop, model_of(runner)
        self.fit(runner, loop.dataloader)
        # A fault in the test split, or in a metric's options, must not wait until the end.
        if runner.test_loop is not None:
            runner.test_dataloader.dataset.check(model)
        val_loader = runner.val_loop and runner.val_dataloader
        for loader in (val_loader, loop.dataloader, self.unlabelled):
            if loader is not None:
                self.bind(runner, loader)
        if hasattr(loop, 'dataloader_iterator'):  # IterBasedTrainLoop has started it already
            loop.dataloader_iterator = type(loop.dataloader_iterator)(loop.dataloader)
        model.before_training(partial(scan, runner, 'train'))

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        """Add a batch of unlabelled images to the step, if the run has any."""
        if self.unlabelled is None:
            return
        if self._batches is None or (more := next(self._batches, None)) is None:
            self.unlabelled.sampler.position = runner.iter * self.unlabelled.batch_size
            more = next(batches := iter(self.unlabelled))
            self._batches = batches
        data_batch['unlabelled'] = more

    def before_val(self, runner: Any) -> None:
        """Bind the validation split."""
        self._batches = None  # so that a resumed run, which starts here, draws the same numbers
        self.bind(runner, runner.val_dataloader)

    def before_test(self, runner: Any) -> None:
        """Bind the test split, unless the model was trained on some of its images."""
        images, model = runner.test_dataloader.dataset, model_of(runner)
        if runner.cfg.get('train_cfg') is not None:  # load_from may name a model with other images
            seen = model.meta.seen.includes(images.source.image_keys(images.graphs))
            if seen.any() and not images.source.published:
                raise InputError(
                    f'The model has seen {seen.sum():,} of the test images. Use tools/test.py.'
                )
        self.bind(runner, runner.test_dataloader)


def data_hook(runner: Any) -> DataHook:
    """Return the :class:`DataHook` that every compiled config gives its Runner."""
    return next(hook for hook in runner.hooks if isinstance(hook, DataHook))
