"""ST-SGG's second stage, whose length and rate follow the size of the dataset."""

from typing import Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config.keys import check_keys
from mmsgg.config.parts import dataset_source
from mmsgg.config.trees import MISSING, get_at
from mmsgg.datasets.sources import open_source
from mmsgg.registry import LOOPS, TASK_UTILS
from mmsgg.utils import InputError

from ..loops import SizedTrainLoop
from .compiling import is_kind
from .train import TrainStage

OPTIONS = ('images', 'max_iters', 'lr_factor')
# Each option of ``large_dataset`` gives way to these, if they are set for the stage itself.
OVERRULED_BY = {
    'max_iters': ('train_cfg', 'train_cfg.epochs', 'train_cfg.min_iters', 'train_cfg.max_iters'),
    'lr_factor': ('optim_wrapper', 'optim_wrapper.optimizer', 'optim_wrapper.optimizer.lr'),
}


@TASK_UTILS.register_module()
class SelfTrainStage(TrainStage):
    """Repeats the schedule; but on a large dataset, only fine-tunes a compact model.

    There the first stage has converged, and thousands more steps at the full rate let the
    pseudo-labels of rare predicates feed on themselves. From ``cfg.large_dataset.images`` labelled
    images on, the stage has at most ``max_iters`` steps, at ``lr_factor`` times the rate. A paper's
    recipe stays as it is, and so does a length or a rate from the command line or the stage's own
    options.
    """

    options = ('large_dataset',)

    def configure(self, cfg: Config) -> None:
        """Refuse a ``large_dataset`` that is neither None nor complete."""
        if (large := cfg.get('large_dataset')) is None:
            return
        large = large if isinstance(large, dict) else {}
        check_keys(large, OPTIONS, {}, 'large_dataset.')
        for key in OPTIONS:
            if not isinstance(value := large.get(key), int | float) or not value > 0:
                raise InputError(
                    f'large_dataset.{key} is {value!r}, not a number above 0. To repeat the whole '
                    'schedule on any dataset, set large_dataset=None in that stage.'
                )

    def inputs(self, cfg: Config) -> dict[str, Any]:
        """Return its Runner's config, and those options of ``large_dataset`` that hold."""
        return super().inputs(cfg) | {'large_dataset': _in_force(cfg)}

    def adopt(self, cfg: Config) -> None:
        """Write ``config.py`` with the schedule that the copied stage had."""
        super().adopt(sized(cfg))

    def train(self, cfg: Config) -> Any:
        """Train or resume with the schedule for this dataset."""
        return super().train(sized(cfg))


def sized(cfg: Config) -> Config:
    """Give a stage's config the length and the rate for its dataset, in place, and return it."""
    if not (large := _in_force(cfg)):
        return cfg
    images = len(open_source(dataset_source(cfg)).split('train').related_images())
    if images < large['images']:
        return cfg
    loop, optimizer, changes = cfg.train_cfg, cfg.optim_wrapper.optimizer, []
    if 'max_iters' in large:
        loop.max_iters = int(min(loop.get('max_iters') or large['max_iters'], large['max_iters']))
        changes.append(f'at most {loop.max_iters:,} steps')
    if 'lr_factor' in large:
        optimizer.lr *= large['lr_factor']
        changes.append(f'the rate {optimizer.lr:g}')
    print_log(
        f'With {images:,} labelled images, this stage only fine-tunes: {" and ".join(changes)}. '
        f'For the whole schedule, set stages.{cfg.stage}.large_dataset=None.',
        'current',
    )
    return cfg


def _in_force(cfg: Config) -> dict[str, float]:
    """Return the options of ``large_dataset`` that nothing overrules; none if it has no effect."""
    if cfg.get('recipe') or not (large := dict(cfg.get('large_dataset') or {})):
        return {}
    own, given = cfg.stages[cfg.stage], cfg.get('given_options', ())
    for option, keys in OVERRULED_BY.items():
        values = (get_at(own, key.split('.')) for key in keys)
        if set(keys) & set(given) or any(
            value is not MISSING and not isinstance(value, dict) for value in values
        ):
            del large[option]
    if not is_kind(LOOPS, cfg.train_cfg, SizedTrainLoop):
        large.pop('max_iters', None)
    if 'lr' not in cfg.optim_wrapper.get('optimizer', {}):
        large.pop('lr_factor', None)
    return large if len(large) > 1 else {}
