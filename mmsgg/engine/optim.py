from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import OptimWrapper, ReduceOnPlateauLR

from mmsgg.registry import OPTIM_WRAPPERS, PARAM_SCHEDULERS


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Mixed precision in bfloat16, on any device. mmengine's AmpOptimWrapper refuses the CPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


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
