"""mmengine's Runner, fed from a dataset's cache and with safe checkpoints."""

import copy
import uuid
from pathlib import Path
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.dist import master_only
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmsgg.config import build_dataset, differences, model_config
from mmsgg.datasets import SPLITS, SceneGraphDataset
from mmsgg.models import SceneGraphModel
from mmsgg.registry import MODELS, RUNNERS
from mmsgg.utils import InputError

from .cache import DetectorCache
from .checkpoint import Checkpoint
from .distributed import start_process_group
from .loading import CachedImages, collate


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
        super().__init__(**kwargs)
        cache = DetectorCache(
            self.cfg.cache_dir, self.graph_model.detector, self.model_cfg['detector']
        )
        for split in SPLITS:
            if (loader := kwargs[f'{split}_dataloader']) is not None:
                images = self._images(split, cache)
                setattr(
                    self, f'_{split}_dataloader', dict(loader, dataset=images, collate_fn=collate)
                )

    @classmethod
    def from_cfg(cls, cfg: Any, dataset: SceneGraphDataset | None = None) -> 'SceneGraphRunner':
        """Build from a config. Pass its ``dataset`` if that has been read already."""
        cfg = copy.deepcopy(cfg)
        start_process_group(cfg)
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
    def graph_model(self) -> SceneGraphModel:
        """The model without its distributed wrapper."""
        model: Any = self.model
        return model.module if is_model_wrapper(model) else model

    def build_model(self, model: Any) -> SceneGraphModel:
        self.model_cfg = model
        path = self._load_from
        saved = None if path is None else Checkpoint.read(path)
        if saved is not None and self._train_dataloader is None:
            vocabulary, statistics = saved.vocabulary, saved.statistics
        else:
            vocabulary, statistics = self.dataset.split('train').vocabulary, self.dataset.statistics
        built = MODELS.build(model, default_args=dict(vocabulary=vocabulary, statistics=statistics))
        if saved is None or path is None:
            built.init_weights()
            return built
        if not saved.vocabulary.has_names_of(vocabulary):
            raise InputError(
                f'{path} was trained with other classes or predicates, or another order of them, '
                f'than those of {self.dataset.split("train").source}.'
            )
        # Thresholds belong to a run: loading weights alone starts them afresh.
        saved.load_into(built, path, skip=() if self._resume else ('pseudo_labeller.',))
        if self._train_dataloader is None:
            _check_inputs(saved, model, path)
        self.logger.info(f'Loaded {path}')
        self._restored = saved if self._resume else None
        return built

    def _images(self, split: str, cache: DetectorCache) -> CachedImages:
        model = self.graph_model
        owner = 'the training split' if self._train_dataloader else f'the model {self._load_from}'
        graphs = self.dataset.split(split).relabelled(model.vocabulary, owner)
        return CachedImages(graphs, split, cache, model.statistics)

    def wrap_model(self, model_wrapper_cfg: Any, model: torch.nn.Module) -> torch.nn.Module:
        if self.distributed and model_wrapper_cfg is None and not torch.cuda.is_available():
            model_wrapper_cfg = ConfigDict(device_ids=None, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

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
        model, training = self.graph_model, None
        if resumable:
            schedulers = [scheduler.state_dict() for scheduler in self.param_schedulers or []]
            training = {'optimizer': self.optim_wrapper.state_dict(), 'schedulers': schedulers}
        info = {
            'stage': self.cfg.get('stage'),
            'iter': self.iter,
            'seed': self.seed,
            'score': score,
        }
        Checkpoint(
            self.model_cfg, model.vocabulary, model.statistics, model.state_dict(), info, training
        ).write(path)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        self.logger.info(f'Seed {self.seed}, {self.world_size} process(es), logs in {self.log_dir}')

    def get_hooks_info(self) -> str:
        return ', '.join(type(hook).__name__ for hook in self.hooks)

    def dump_config(self) -> None:
        """The visualizer already keeps the config beside the log."""


def _check_inputs(saved: Checkpoint, config: dict[str, Any], path: str) -> None:
    """Refuse to test weights on other features than they were trained on, even if shapes fit."""
    old, new = ({key: c[key] for key in ('detector', 'features')} for c in (saved.config, config))
    # A source only says where the first weights came from.
    if changes := differences(old, new, ignore=('source',)):
        raise InputError(f'{path} was trained with other settings: {"; ".join(changes)}.')
