from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, ReduceOnPlateauLR

from mmsgg.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS, PARAM_SCHEDULERS


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Mixed precision in bfloat16, on any device. mmengine's AmpOptimWrapper refuses the CPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class SparingConstructor(DefaultOptimWrapperConstructor):
    """mmengine's constructor, without weight decay on the modules that set ``no_weight_decay``."""

    def __call__(self, model: torch.nn.Module) -> Any:
        wrapper: Any = super().__call__(model)
        spared = {
            weight
            for module in model.modules()
            if getattr(module, 'no_weight_decay', False)
            for weight in module.parameters()
            if weight.requires_grad
        }
        groups = []
        for group in wrapper.optimizer.param_groups:
            for own, changes in ((False, {}), (True, {'weight_decay': 0})):
                if weights := [w for w in group['params'] if (w in spared) == own]:
                    groups.append(group | changes | {'params': weights})
        if not spared:
            return wrapper
        # The wrapper notes the optimiser's groups when it is built.
        optimizer = OPTIMIZERS.build(self.optimizer_cfg, default_args=dict(params=groups))
        wrapper_cfg = {'type': 'OptimWrapper'} | self.optim_wrapper_cfg
        return OPTIM_WRAPPERS.build(wrapper_cfg, default_args=dict(optimizer=optimizer))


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
        return self.decays_left <= 0

    def _get_value(self) -> list[float]:
        self.decays_left -= 1
        return super()._get_value()
