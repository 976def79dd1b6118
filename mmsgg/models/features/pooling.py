import torch
from torch import Tensor
from torch.nn import functional as F


def average_to_grid(maps: Tensor, size: int) -> Tensor:
    """Average (B, h, w, C) maps to (B, size, size, C).

    This is ``adaptive_avg_pool2d``, which Apple's MPS has only for sides that ``size`` divides.
    """

    def shares(length: int) -> Tensor:
        bins, cells = (torch.arange(n, device=maps.device) for n in (size, length))
        starts, ends = bins[:, None] * length // size, -(-(bins[:, None] + 1) * length // size)
        return (((cells >= starts) & (cells < ends)) / (ends - starts)).to(maps.dtype)

    planes = maps.permute(0, 3, 1, 2)
    return (shares(maps.size(1)) @ planes @ shares(maps.size(2)).T).permute(0, 2, 3, 1)


def pool_regions(maps: Tensor, images: Tensor, boxes: Tensor) -> Tensor:
    """Average maps over boxes, weighing each cell by the area that the box covers.

    On a coarse map this is one weighted sum per box, far cheaper than RoIAlign.

    Args:
        maps: (B, h, w, C), each spanning its whole image.
        images: (m,) the map of each box.
        boxes: (m, 4) normalised by the image size. An empty one gives zeros.

    Returns:
        (m, C).
    """
    _, height, width, channels = maps.shape

    def coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
        edges = torch.linspace(0, 1, cells + 1, device=boxes.device)
        covered = (end[:, None].minimum(edges[1:]) - start[:, None].maximum(edges[:-1])).clamp(
            min=0
        )
        return covered / covered.sum(1, keepdim=True).clamp(min=1e-12)

    rows = coverage(boxes[:, 1], boxes[:, 3], height)
    columns = coverage(boxes[:, 0], boxes[:, 2], width)
    weights = (rows[:, :, None] * columns[:, None]).flatten(1)
    cells = images[:, None] * height * width + torch.arange(height * width, device=boxes.device)
    table = maps.reshape(-1, channels).float()
    return F.embedding_bag(cells, table, per_sample_weights=weights, mode='sum')


def align_regions(
    pyramid: Tensor, grids: Tensor, images: Tensor, levels: Tensor, boxes: Tensor, size: int
) -> Tensor:
    """RoIAlign with two samples per bin and axis and no half-pixel shift, on a flat pyramid.

    torchvision's needs the maps of a batch padded to one size, which changes their borders.

    Args:
        pyramid: (cells, C) the rows of every level of every image, in that order.
        grids: (B, L, 3) height, width and stride of those levels.
        images: (m,) the image of each box.
        levels: (m, k) the levels from which it is pooled.
        boxes: (m, 4) in the pixels of the network's input.

    Returns:
        (m, k * C, size, size), channels last in memory.
    """
    cells = grids[..., :2].prod(2)
    starts = (cells.flatten().cumsum(0).view_as(cells) - cells)[images[:, None], levels]
    height, width, stride = grids[images[:, None], levels].unbind(2)
    steps = (torch.arange(2 * size, device=boxes.device) + 0.5) / (2 * size)

    def taps(low: Tensor, high: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (m, size, k, 4) cells that each bin reads along one axis, and weights."""
        low, high, length = low[:, None] / stride, high[:, None] / stride, length[..., None]
        at = low[..., None] + steps * (high - low).clamp(min=1)[..., None]
        inside = (at >= -1) & (at <= length)
        at = at.clamp(min=0).minimum(length - 1)
        index = torch.stack([at.long(), (at.long() + 1).minimum(length - 1)], dim=3)
        weight = torch.stack([1 - at.frac(), at.frac()], dim=3) * inside[..., None] / 2
        shape = (*levels.shape, size, 4)
        return index.view(shape).transpose(1, 2), weight.view(shape).transpose(1, 2)

    rows, row_weights = taps(boxes[:, 1], boxes[:, 3], height)
    columns, column_weights = taps(boxes[:, 0], boxes[:, 2], width)
    rows = starts[:, None, :, None] + rows * width[:, None, :, None]
    index = rows[:, :, None, :, :, None] + columns[:, None, :, :, None]
    weights = row_weights[:, :, None, :, :, None] * column_weights[:, None, :, :, None]
    pooled = F.embedding_bag(
        index.reshape(-1, 16), pyramid, per_sample_weights=weights.reshape(-1, 16), mode='sum'
    )
    return pooled.view(len(boxes), size, size, levels.size(1) * pyramid.size(1)).permute(0, 3, 1, 2)
