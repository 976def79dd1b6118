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
