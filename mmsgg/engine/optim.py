"""Optimisers and schedules, besides those of mmengine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.logging import MMLogger
from mmengine.optim import (
    DefaultOptimWrapperConstructor,
    MultiStepLR,
    OptimWrapper,
    ReduceOnPlateauLR,
)

from mmsgg.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS, PARAM_SCHEDULERS


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Mixed precision in bfloat16, on any device. mmengine's AmpOptimWrapper refuses the CPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        """Run the forward pass under autocast."""
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class ByModuleConstructor(DefaultOptimWrapperConstructor):
    """mmengine's constructor, which also obeys the modules' ``no_weight_decay`` and ``lr_mult``.

    It takes two more options from ``optim_wrapper``. Above ``decay_images`` labelled images, the
    weight decay falls in proportion, as a prior counts for less. ``by_module=False`` passes over
    what the modules say.
    """

    optim_wrapper_cfg: dict[str, Any]
    optimizer_cfg: dict[str, Any]

    def __call__(self, model: Any) -> Any:
        model = getattr(model, 'module', model)
        self.optim_wrapper_cfg = dict(self.optim_wrapper_cfg)
        by_module = self.optim_wrapper_cfg.pop('by_module', True)
        if (images := self.optim_wrapper_cfg.pop('decay_images', None)) and self.base_wd:
            self.base_wd *= min(images / (model.meta.related_images or images), 1)
            self.optimizer_cfg = dict(self.optimizer_cfg, weight_decay=self.base_wd)
        # With a paramwise_cfg, mmengine logs a line or a warning for each of hundreds of weights.
        logger = MMLogger.get_current_instance()
        disabled, logger.disabled = logger.disabled, True
        try:
            wrapper: Any = super().__call__(model)
        finally:
            logger.disabled = disabled
        if not by_module or not (factors := _factors(model)):
            return wrapper
        groups = []
        for group in wrapper.optimizer.param_groups:
            for own in dict.fromkeys([(1, 1), *factors.values()]):
                if weights := [w for w in group['params'] if factors.get(w, (1, 1)) == own]:
                    rates = dict(
                        lr=group['lr'] * own[0], weight_decay=group['weight_decay'] * own[1]
                    )
                    groups.append(group | rates | {'params': weights})
        # The wrapper notes the optimiser's groups when it is built.
        optimizer = OPTIMIZERS.build(self.optimizer_cfg, default_args=dict(params=groups))
        wrapper_cfg = {'type': 'OptimWrapper'} | self.optim_wrapper_cfg
        return OPTIM_WRAPPERS.build(wrapper_cfg, default_args=dict(optimizer=optimizer))


def _factors(model: torch.nn.Module) -> dict[torch.Tensor, tuple[float, float]]:
    """Return the factors on the rate and the decay of each trained weight that has any."""
    factors: dict[torch.Tensor, tuple[float, float]] = {}
    for module in model.modules():
        own = getattr(module, 'lr_mult', 1), int(not getattr(module, 'no_weight_decay', False))
        if own != (1, 1):
            factors |= {weight: own for weight in module.parameters() if weight.requires_grad}
    return factors


@PARAM_SCHEDULERS.register_module()
class ScaledMultiStepLR(MultiStepLR):
    """Lowers the rate at fixed shares of the stage, however long that is.

    Args:
        milestones: When the rate falls, in the unit of ``length``.
        length: The length of the published schedule, in steps or epochs.
        end: The stage's number of steps, which the Runner supplies.
    """

    def __init__(
        self, optimizer: Any, milestones: Sequence[float], length: float, end: int, **options: Any
    ) -> None:
        steps = [max(round(milestone * end / length), 1) for milestone in milestones]
        super().__init__(optimizer, milestones=steps, end=end, **options)


@PARAM_SCHEDULERS.register_module()
class PlateauLR(ReduceOnPlateauLR):
    """Lowers the rate when the watched score stalls, and ends the stage at the last decay.

    Takes the options of mmengine's; its ``patience`` is how many stalled validations pass freely.
    """

    def __init__(self, optimizer: Any, max_decays: int, **options: Any) -> None:
        super().__init__(optimizer, rule='greater', threshold_rule='abs', **options)
        self.decays_left = max_decays

    @property
    def finished(self) -> bool:
        """Whether the last decay has happened."""
        return self.decays_left <= 0

    def _get_value(self) -> list[float]:
        self.decays_left -= 1
        return super()._get_value()
