"""Geometric features. All boxes here are x1, y1, x2, y2, normalised by the image size."""

import torch
from torch import Tensor

BOX_CODE_DIM = 9
PAIR_CODE_DIM = 36
# Keeps the logs and ratios of zero-area boxes finite.
MIN_SIDE = 1e-3


def box_code(boxes: Tensor) -> Tensor:
    """Return (n, 9): width, height, centre, corners and area."""
    size = boxes[:, 2:] - boxes[:, :2]
    return torch.cat([size, boxes[:, :2] + size / 2, boxes, size.prod(1, keepdim=True)], dim=1)


def union(a: Tensor, b: Tensor) -> Tensor:
    """Return the (m, 4) boxes that enclose both."""
    return torch.cat([a[:, :2].minimum(b[:, :2]), a[:, 2:].maximum(b[:, 2:])], dim=1)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    """Return (..., 4) intersections. Along an axis with a gap, the end precedes the start."""
    return torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], dim=-1)


def contact(a: Tensor, b: Tensor, margin: float) -> Tensor:
    """Return (m, 4) where boxes touch: their intersection or the gap between them, widened."""
    lower, upper = intersection(a, b).chunk(2, dim=1)
    return torch.cat([lower.minimum(upper) - margin, lower.maximum(upper) + margin], dim=1)


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Return (m,) whether the boxes share any area. Touching does not count."""
    lower, upper = a.maximum(b), a.minimum(b)
    return (upper[:, 2] > lower[:, 0]) & (upper[:, 3] > lower[:, 1])


def area(boxes: Tensor) -> Tensor:
    """Return the areas of (..., 4) boxes; 0 for a box that ends before it starts."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the intersection over the union of two (..., 4) tensors that broadcast."""
    shared = area(intersection(a, b))
    return shared / (area(a) + area(b) - shared).clamp(min=1e-12)


def pair_code(subjects: Tensor, objects: Tensor) -> Tensor:
    """Return (m, 36) features of about unit scale: both boxes, and their relative geometry."""
    boxes = torch.stack(
        [subjects, objects, union(subjects, objects), intersection(subjects, objects)]
    )
    sides = boxes[..., 2:] - boxes[..., :2]
    sizes, common = sides[:3].clamp(min=MIN_SIDE), sides[3]
    shift = (subjects - objects).view(-1, 2, 2)
    shared = common.clamp(min=0).prod(1, keepdim=True)
    parts = [
        *(4 * boxes[:2] - 2),
        *(sizes.log() + 1.5),
        (sizes[0] / sizes[1]).log(),
        # Offsets of the centres, and of the edges, in the size of each box and of their union.
        *(shift.mean(1) / sizes).asinh(),
        2 * (shift / sizes[2][:, None]).flatten(1),
        *(common / sizes[:2]).asinh(),
        *(2 * shared / sizes.prod(2, keepdim=True)),
        (shared > 0).to(shared.dtype),
        (sizes[2, :, :1] * sizes[2, :, 1:]).sqrt() * 2,
        (sizes[0].prod(1, keepdim=True) / sizes[1].prod(1, keepdim=True)).log().tanh(),
    ]
    return torch.cat(parts, dim=1)
