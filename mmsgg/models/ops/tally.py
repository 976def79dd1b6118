import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn
from torch.nn import functional as F

from ..segments import sum_in_group


class Tally(nn.Module):
    """Accumulates rows by group during a step, and averages them over all ranks after it."""

    sums: Tensor

    def __init__(self, groups: int, width: int) -> None:
        super().__init__()
        self.register_buffer('sums', torch.zeros(groups, width + 1), persistent=False)

    @torch.no_grad()
    def add(self, rows: Tensor, groups: Tensor | None = None) -> None:
        """Add (m, width) rows to their (m,) groups, by default the first."""
        groups = rows.new_zeros(len(rows), dtype=torch.long) if groups is None else groups
        self.sums += sum_in_group(groups, F.pad(rows.float(), (0, 1), value=1), len(self.sums))

    def take(self) -> tuple[Tensor, Tensor]:
        """Return the (groups, width) means and (groups, 1) counts over all ranks, and reset.

        The mean of an empty group is 0.
        """
        all_reduce(self.sums)
        counts = self.sums[:, -1:].clone()
        means = self.sums[:, :-1] / counts.clamp(min=1)
        self.sums.zero_()
        return means, counts
