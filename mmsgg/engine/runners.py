"""Building mmengine's Runner for a compiled config, and reaching into one."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import all_gather_object, is_distributed
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmsgg.config.trees import Tree
from mmsgg.datasets.samplers import collate_images
from mmsgg.models.task_modules.pairs import in_batches
from mmsgg.structures.batch import Batch

COMPACT = (
    "This is a compact model and not a paper's recipe, so its scores do not compare with the "
    "paper's. See docs/reproducing.md."
)


class _QuietRunner(Runner):
    """mmengine's Runner with a shorter log. It behaves no differently."""

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        self.logger.info(f'Seed {self.seed}, {self.world_size} process(es), logs in {self.log_dir}')
        if self.cfg.get('train_cfg') and 'relation_head' in self.cfg.model:
            recipe = self.cfg.get('recipe')
            self.logger.info(f'The detector brings the recipe of {recipe}.' if recipe else COMPACT)

    def get_hooks_info(self) -> str:
        return ', '.join(type(hook).__name__ for hook in self.hooks)

    def dump_config(self) -> None:
        """The visualizer already keeps the config beside the log."""


def build_runner(compiled: Config) -> Any:
    """Return a Runner for a config from ``compile_stage``, once the process group is started."""
    tree = compiled.to_dict()
    # Loggers and message hubs are singletons by this name; each run needs its own.
    name = tree.get('experiment_name') or Path(tree['work_dir']).name
    tree['experiment_name'] = f'{name}_{uuid.uuid4().hex[:6]}'
    if is_distributed() and get_device() == 'cpu':
        unused = tree.get('find_unused_parameters', False)
        on_cpu = dict(device_ids=None, broadcast_buffers=False, find_unused_parameters=unused)
        tree.setdefault('model_wrapper_cfg', on_cpu)
    return _QuietRunner.from_cfg(Config(tree, format_python_code=False))


def model_of(runner: Any) -> Any:
    """Return a Runner's model without its distributed wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def saved_config(runner: Any) -> Tree:
    """Return the config of a Runner's model as a checkpoint holds it: without any path."""
    return {key: part for key, part in runner.cfg.model.to_dict().items() if key != 'meta'}


@torch.no_grad()
def scan[T](runner: Any, split: str, use: Callable[[np.ndarray, Batch], T]) -> list[T]:
    """Return, from all ranks, ``use(image indices, batch)`` for each batch of 'train' or 'val'.

    The images are not augmented, the model is in evaluation mode, and the batch on its device.
    """
    images, model = getattr(runner, f'{split}_dataloader').dataset.unaugmented(), model_of(runner)
    options = runner.cfg.get('val_dataloader') or runner.cfg.train_dataloader
    model.check_memory(
        images.counts, lambda i: f'Image {images.graphs.image_ids[images.indices[i]]}'
    )
    every = in_batches(range(len(images)), images.counts, options.batch_size, images.max_pairs)
    batches = list(every)[runner.rank :: runner.world_size]
    workers = options.get('num_workers', 0)
    loader = DataLoader(
        images, batch_sampler=batches, num_workers=workers, collate_fn=collate_images
    )
    training = model.training
    model.eval()
    results = [
        use(images.indices[group], model.to_batch(**data))
        for group, data in zip(batches, loader, strict=True)
    ]
    model.train(training)
    return [result for own in all_gather_object(results) for result in own]
