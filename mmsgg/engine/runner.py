"""mmengine's Runner, fed from a dataset's cache and with safe checkpoints."""

import copy
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import ConfigDict
from mmengine.device import get_device
from mmengine.dist import all_gather_object, master_only
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmsgg.config import as_list, build_dataset, differences, model_config
from mmsgg.datasets import SPLITS, SceneGraphDataset
from mmsgg.datasets.unlabelled import unlabelled_images
from mmsgg.models import BatchModel
from mmsgg.models.pairs import in_batches
from mmsgg.registry import MODELS, RUNNERS
from mmsgg.structures import ImageKeys
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .cache import DetectorCache
from .checkpoint import Checkpoint
from .distributed import start_process_group
from .loading import CachedImages
from .relations_file import read_relations
from .seen_images import seen_images, unseen_images


@RUNNERS.register_module()
class SceneGraphRunner(Runner):
    """Runs one stage, or one test.

    The model gets its vocabulary from the dataset and its weights as soon as it is built, because
    the dataloaders read a cache that depends on those weights.
    """

    cfg: Any
    optim_wrapper: Any
    param_schedulers: Any

    def __init__(self, dataset: SceneGraphDataset, **kwargs: Any) -> None:
        self.dataset = dataset
        self._restored: Checkpoint | None = None
        self.seen: ImageKeys | None = None
        super().__init__(**kwargs)
        cache = DetectorCache(
            self.cfg.cache_dir, self.graph_model.detector, self.model_cfg['detector']
        )
        self.images: dict[str, CachedImages] = {}
        for split in SPLITS:
            if (loader := kwargs[f'{split}_dataloader']) is not None:
                images = self.images[split] = self._images(split, cache)
                loader = dict(loader, dataset=images, collate_fn=images.collate)
                if split != 'train':
                    loader.setdefault('batch_sampler', dict(type='PairBudgetBatchSampler'))
                setattr(self, f'_{split}_dataloader', loader)
        model, self.unlabelled_dataloader = self.graph_model, None
        source = self.cfg.get('unlabelled')
        if source and 'train' in self.images and model.pseudo_labeller is not None:
            graphs = unlabelled_images(source, dataset, model.task == 'sgdet')
            self.logger.info(f'Self-training on {len(graphs):,} more images, without relations')
            if len(graphs):
                images = CachedImages(graphs, 'unlabelled', cache, model)
                loader = dict(kwargs['train_dataloader'], dataset=images, collate_fn=images.collate)
                self.unlabelled_dataloader = self.build_dataloader(loader, self.seed)

    @classmethod
    def from_cfg(cls, cfg: Any, dataset: SceneGraphDataset | None = None) -> SceneGraphRunner:
        """Build from a config. Pass its ``dataset`` if that has been read already."""
        cfg = copy.deepcopy(cfg)
        start_process_group(cfg)
        for scheduler in as_list(cfg.get('param_scheduler')):
            if scheduler['type'] == 'PlateauLR':
                scheduler.setdefault('monitor', cfg.default_hooks.checkpoint.watch or 'R@100')
        arguments = (
            'work_dir train_dataloader val_dataloader test_dataloader train_cfg val_cfg test_cfg '
            'auto_scale_lr optim_wrapper param_scheduler val_evaluator test_evaluator '
            'default_hooks custom_hooks load_from resume launcher env_cfg log_processor log_level '
            'visualizer default_scope randomness'
        )
        return cls(
            dataset or build_dataset(cfg),
            model=model_config(cfg),
            # Loggers and message hubs are singletons by this name; each run needs its own.
            experiment_name=f'{Path(cfg.work_dir).name}_{uuid.uuid4().hex[:6]}',
            cfg=cfg,
            **{key: cfg.get(key) for key in arguments.split()},
        )

    @property
    def graph_model(self) -> Any:
        """The model without its distributed wrapper."""
        model: Any = self.model
        return model.module if is_model_wrapper(model) else model

    def build_model(self, model: Any) -> BatchModel:
        self.model_cfg = model
        path = self._load_from
        # An encoder fits only the detector on whose features it was pretrained.
        parts_path = self.cfg.get('encoder_from') or self.cfg.get('detector_from')
        saved = Checkpoint.read(path or parts_path) if path or parts_path else None
        testing = path is not None and self._train_dataloader is None
        if saved is not None and (testing or not self.dataset.split('train').vocabulary.classes):
            vocabulary, statistics = saved.vocabulary, saved.statistics
            self.seen, self.full_statistics = saved.seen, saved.full_statistics or statistics
        else:
            vocabulary, statistics = self.dataset.split('train').vocabulary, self.dataset.statistics
            self.seen, self.full_statistics = (
                self.dataset.training_keys,
                self.dataset.full_statistics,
            )
            if saved is not None and (earlier := seen_images(saved, self.dataset)) is not None:
                self.seen |= earlier
        if self._test_dataloader is not None:
            self._test_images = (
                unseen_images(saved, self.dataset, path)
                if saved is not None and testing
                else self.dataset.test_images(self.seen)
            )
        built = MODELS.build(model, default_args=dict(vocabulary=vocabulary, statistics=statistics))
        if saved is None:
            built.init_weights()
            return built
        if path is None:
            saved.load_detector(built, parts_path)
            built.init_weights(detector_loaded=True)
            if self.cfg.get('encoder_from'):
                saved.load_encoder(built, parts_path)
            return built
        if not saved.vocabulary.has_names_of(vocabulary):
            raise InputError(
                f'{path} was trained with other classes or predicates, or another order of them, '
                f'than those of {self.dataset.split("train").source}.'
            )
        # Thresholds belong to a run, and a debiaser's state to its settings: both start afresh.
        skip: tuple[str, ...] = () if self._resume else ('pseudo_labeller.',)
        if not testing and differences(saved.config.get('debiasers'), model.get('debiasers')):
            skip += ('_debiasers.',)
        saved.load_into(built, path, skip)
        if self._train_dataloader is None:
            _check_inputs(saved, model, path)
        self.logger.info(f'Loaded {path}')
        self._restored = saved if self._resume else None
        return built

    def train(self) -> torch.nn.Module:
        if self._test_loop is not None:  # a fault in its options must not wait until the end
            self.build_evaluator(self._test_evaluator).dataset_meta = self.images['test'].metainfo
        self.graph_model.before_training(partial(self.scan, 'train'))
        return super().train()

    def _images(self, split: str, cache: DetectorCache) -> CachedImages:
        model = self.graph_model
        owner = 'the training split' if self._train_dataloader else f'the model {self._load_from}'
        own = self._test_images if split == 'test' else self.dataset.split(split)
        graphs = own.relabelled(model.vocabulary, owner)
        if split != 'train' or model.learns_from != 'relations':
            images = CachedImages(graphs, split, cache, model)
            renumbered = not own.vocabulary.has_names_of(model.vocabulary)
            images.metainfo |= {'statistics': self.full_statistics, 'renumbered': renumbered}
            return images
        if path := self.cfg.get('train_relations'):
            graphs = read_relations(path, graphs)
        for debiaser in model.debiasers:
            graphs = debiaser.select(graphs)
        images = CachedImages(graphs, split, cache, model)
        for debiaser in model.debiasers:
            debiaser.fit(graphs, self.seed)
            images.repeats *= debiaser.repeats(graphs)[images.indices]
        return images

    @torch.no_grad()
    def scan[T](self, split: str, use: Callable[[np.ndarray, Batch], T]) -> list[T]:
        """Return, from all ranks, ``use(image indices, batch)`` for each batch of a split.

        The model is in evaluation mode meanwhile, and the batch on its device.
        """
        images, model, options = (
            self.images[split],
            self.graph_model,
            self.cfg.val_dataloader or self.cfg.train_dataloader,
        )
        model.check_memory(images.counts, lambda i: f'{split} image {images[i][0].image_id}')
        every = in_batches(range(len(images)), images.counts, options.batch_size, images.max_pairs)
        batches = list(every)[self.rank :: self.world_size]
        workers = options.get('num_workers', 0)
        loader = DataLoader(
            images, batch_sampler=batches, num_workers=workers, collate_fn=images.collate
        )
        training = model.training
        model.eval()
        results = [
            use(images.indices[group], model.data_preprocessor(data)['batch'])
            for group, data in zip(batches, loader, strict=True)
        ]
        model.train(training)
        return [result for own in all_gather_object(results) for result in own]

    def wrap_model(self, model_wrapper_cfg: Any, model: torch.nn.Module) -> torch.nn.Module:
        if self.distributed and model_wrapper_cfg is None and get_device() == 'cpu':
            model_wrapper_cfg = ConfigDict(device_ids=None, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        # A stage that began with one group of weights, as those of format 1 did, must keep it.
        saved = self._restored and self._restored.training
        one_group = saved and len(saved['optimizer']['param_groups']) == 1
        if isinstance(optim_wrapper, dict) and not one_group:
            optim_wrapper = {'constructor': 'SparingConstructor', **optim_wrapper}
        if isinstance(optim_wrapper, dict) and 'decay_images' in optim_wrapper:
            # Like a prior, the weight decay counts for less as the labelled images grow in number.
            optim_wrapper = copy.deepcopy(optim_wrapper)
            share = optim_wrapper.pop('decay_images') / len(self.images['train'])
            optim_wrapper['optimizer']['weight_decay'] *= min(share, 1)
        # With a paramwise_cfg, mmengine logs a line or a warning for each of hundreds of weights.
        disabled, self.logger.disabled = self.logger.disabled, True
        try:
            return super().build_optim_wrapper(optim_wrapper)
        finally:
            self.logger.disabled = disabled

    def _init_model_weights(self) -> None:
        """:meth:`build_model` has done this."""

    def load_or_resume(self) -> None:
        if self._restored is None or self._train_loop is None:
            return
        info, training = self._restored.info, self._restored.training
        assert training is not None
        loop: Any = self.train_loop
        loop.iter = info['iter']
        self.optim_wrapper.load_state_dict(training['optimizer'])
        for scheduler, state in zip(
            self.param_schedulers or [], training['schedulers'], strict=True
        ):
            scheduler.load_state_dict(state)
        self._restored = None
        self.logger.info(f'Resuming at step {loop.iter} of {loop.max_iters}')

    @master_only
    def save(self, path: Path, score: float, resumable: bool) -> None:
        """Write the model as it is between two steps, with its validation ``score``."""
        training = None
        if resumable:
            schedulers = [scheduler.state_dict() for scheduler in self.param_schedulers or []]
            training = {'optimizer': self.optim_wrapper.state_dict(), 'schedulers': schedulers}
        info = {
            'stage': self.cfg.get('stage'),
            'iter': self.iter,
            'seed': self.seed,
            'score': score,
        }
        self.checkpoint(info, training).write(path)

    def checkpoint(self, info: dict[str, Any], training: Any = None) -> Checkpoint:
        """Return the model as it is now."""
        model = self.graph_model
        full = None if self.full_statistics is model.statistics else self.full_statistics
        parts = self.model_cfg, model.vocabulary, model.statistics, model.state_dict()
        return Checkpoint(*parts, info, training, self.seen, full)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        self.logger.info(f'Seed {self.seed}, {self.world_size} process(es), logs in {self.log_dir}')

    def get_hooks_info(self) -> str:
        return ', '.join(type(hook).__name__ for hook in self.hooks)

    def dump_config(self) -> None:
        """The visualizer already keeps the config beside the log."""


def _check_inputs(saved: Checkpoint, config: dict[str, Any], path: str) -> None:
    """Refuse to test weights on other features than they were trained on, even if shapes fit."""
    old, new = (
        {key: c.get(key) for key in ('detector', 'features')} for c in (saved.config, config)
    )
    # The weight made the saved table, so a new one would silently do nothing.
    weights = [(c.get('frequency_bias') or {}).get('weight', 1) for c in (saved.config, config)]
    if 'frequency_bias.table' in saved.weights and saved.info.get('iter'):
        old['frequency_bias.weight'], new['frequency_bias.weight'] = weights
    # These say where the first weights came from, and which outputs are kept where.
    if changes := differences(old, new, ignore=('source', 'cached', 'max_detections', 'test_cfg')):
        raise InputError(f'{path} was trained with other settings: {"; ".join(changes)}.')
