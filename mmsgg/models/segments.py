"""Operations within the groups of a flat tensor, such as the pairs of each image."""

import torch
from torch import Tensor


def rank_in_group(groups: Tensor, scores: Tensor) -> Tensor:
    """Return (m,) each entry's place in its group, from 0 at the highest score.

    ``groups`` holds (m,) integers in any order. Of equal scores, the earlier entry comes first.
    """
    order = scores.argsort(descending=True, stable=True)
    grouped, by_group = groups[order].sort(stable=True)
    places = torch.arange(len(groups), device=groups.device) - torch.searchsorted(grouped, grouped)
    return torch.empty_like(places).scatter_(0, order[by_group], places)


def sum_in_group(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """Add up the rows of (m, ...) ``values`` into (count, ...), the same way in every run."""
    sums = values.new_zeros(count, *values.shape[1:])
    # Each of the two adds in a fixed order on one kind of device only.
    if values.is_cuda:
        return sums.index_put_((groups,), values, accumulate=True)
    return sums.index_add_(0, groups, values)
