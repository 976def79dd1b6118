"""DETR's one-to-one assignment of queries to annotated boxes (Carion et al., ECCV 2020)."""

import torch
from torch import Tensor
from torchvision.ops import box_convert, generalized_box_iou

L1_WEIGHT, GIOU_WEIGHT = 5, 2


def box_cost(given: Tensor, found: Tensor) -> Tensor:
    """Return DETR's (g, q) L1 and GIoU matching cost between normalised cx, cy, w, h boxes."""
    corners = (box_convert(boxes, 'cxcywh', 'xyxy') for boxes in (given, found))
    overlap = generalized_box_iou(*corners).nan_to_num()
    return L1_WEIGHT * torch.cdist(given, found, p=1) - GIOU_WEIGHT * overlap


def assign(cost: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows and the columns of the cheapest one-to-one matching of a (g, q) cost."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(cost.numpy(force=True))
    return torch.as_tensor(rows, device=cost.device), torch.as_tensor(columns, device=cost.device)
