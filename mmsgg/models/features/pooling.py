import torch
from torch import Tensor
from torch.nn import functional as F


def pool_regions(maps: Tensor, images: Tensor, boxes: Tensor) -> Tensor:
    """Average maps over boxes, weighing each cell by the area that the box covers.

    On a coarse map this is one weighted sum per box, far cheaper than RoIAlign.

    Args:
        maps: (B, h, w, C), each spanning its whole image.
        images: (m,) the map of each box.
        boxes: (m, 4) in shares of the image. An empty one gives zeros.

    Returns:
        (m, C), without gradient.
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
    table = maps.detach().reshape(-1, channels).float()
    return F.embedding_bag(cells, table, per_sample_weights=weights, mode='sum')
