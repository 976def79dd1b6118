"""Workarounds that let the OpenMMLab packages import on today's Python, without a compiler.

They cost nothing until one of those packages is imported.

- mmengine and mmcv look for the compiled operators with ``pkgutil.find_loader``, which Python 3.14
  has removed. It is put back.
- ``mmdet.models`` and ``mmdet.datasets`` import the compiled ``mmcv._ext``, which mmcv-lite lacks.
  A stand-in runs NMS, RoIAlign and the focal loss on torchvision, and refuses other operators.
- mmpretrain's multimodal models raise a TypeError on import beside transformers 5, which breaks
  ``mmpretrain.models`` and ``mmdet.models``. They are switched off there.
"""

import pkgutil
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def _nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    from torchvision.ops import nms

    return nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)


def _roi_align(
    maps: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    pool_mode: int,
    **options: Any,
) -> Tensor:
    from torchvision.ops import roi_align

    if pool_mode != 1:
        raise NotImplementedError("RoIAlign with pool_mode='max' needs a compiled mmcv.")
    return roi_align(maps, rois, (aligned_height, aligned_width), **options)


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, **options: float) -> Tensor:
    from torch.nn.functional import one_hot
    from torchvision.ops import sigmoid_focal_loss

    # The label after the last class is background: a row of zeros.
    targets = one_hot(labels, logits.size(1) + 1)[:, :-1].to(logits.dtype)
    loss = sigmoid_focal_loss(logits, targets, **options)
    return loss * weight[labels, None] if weight.numel() else loss


def _gradient(function: Callable[[Tensor], Tensor], at: Tensor, upstream: Tensor) -> Tensor:
    import torch

    with torch.enable_grad():
        at = at.detach().requires_grad_()
        return torch.autograd.grad(function(at), at, upstream)[0]


def _missing_operator(name: str) -> Callable[..., None]:
    if name.startswith('__'):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f'The operator {name} needs a compiled mmcv, not mmcv-lite.')

    return refuse


class _ExtStandIn(Loader):
    """Fills ``mmcv._ext``, whose operators write into a tensor that the caller passes."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(
            __getattr__=_missing_operator,
            nms=_nms,
            roi_align_forward=lambda maps, rois, out, _y, _x, **kw: out.copy_(
                _roi_align(maps, rois, **kw)
            ),
            # RoIAlign is linear, so its gradient can be taken at any input of the right shape.
            roi_align_backward=lambda upstream, rois, _y, _x, out, **kw: out.copy_(
                _gradient(lambda maps: _roi_align(maps, rois, **kw), out, upstream)
            ),
            sigmoid_focal_loss_forward=lambda logits, labels, weight, out, **kw: out.copy_(
                _focal_loss(logits, labels, weight, **kw)
            ),
            sigmoid_focal_loss_backward=lambda logits, labels, weight, out, **kw: out.copy_(
                _gradient(lambda x: _focal_loss(x, labels, weight, **kw), logits, out + 1)
            ),
        )


class _WithoutMultimodal(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if module.satisfy_requirement('transformers>=5.0.0'):
            vars(module)['WITH_MULTIMODAL'] = False


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == 'mmcv._ext':
            return PathFinder.find_spec(name, path) or ModuleSpec(name, _ExtStandIn())
        if name == 'mmpretrain.utils.dependency' and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _WithoutMultimodal(name, str(spec.origin))
            return spec
        return None


def _find_loader(name: str) -> Loader | None:
    return None if (spec := find_spec(name)) is None else spec.loader


def install_import_hooks() -> None:
    """Apply the workarounds to later imports. ``import mmsgg`` calls this."""
    vars(pkgutil).setdefault('find_loader', _find_loader)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
