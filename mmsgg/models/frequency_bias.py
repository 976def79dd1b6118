"""The frequency prior of Zellers et al., "Neural Motifs" (CVPR 2018)."""

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from .background import background_label, with_background

MAX_ENTRIES = 250_000_000


@MODELS.register_module()
class FrequencyBias(nn.Module):
    """Adds log(P(predicate | subject class, object class) + 0.001) to the logits of any head.

    Args:
        in_training: Add and train it in training too. Otherwise it is added at prediction only,
            as in ST-SGG's plain runs, and does not shape pseudo-labels.
        weight: Scales the starting table. A head that trained without it has learned most of the
            prior already, so the full weight counts it twice.
    """

    def __init__(self, statistics: Statistics, in_training: bool, weight: float = 1.0) -> None:
        super().__init__()
        self.in_training = in_training
        self.classes, predicates = len(statistics.overlaps), len(statistics.predicate_counts)
        if self.classes**2 * predicates > MAX_ENTRIES:
            raise InputError(
                f'A frequency table for {self.classes:,} classes and {predicates:,} predicates is '
                f'past the limit of {MAX_ENTRIES:,} entries. Set model.frequency_bias=None.'
            )
        counts = torch.zeros(self.classes, self.classes, with_background(predicates))
        *where, seen = torch.tensor(statistics.triplets).unbind(1)
        counts[tuple(where)] = seen.float()
        counts[..., background_label(predicates)] = 1 + torch.tensor(statistics.overlaps)
        table = counts.div_(counts.sum(-1, keepdim=True)).add_(1e-3).log_().mul_(weight)
        self.table = nn.Parameter(table.flatten(0, 1), requires_grad=in_training)

    def forward(self, logits: Tensor, pair_labels: Tensor) -> Tensor:
        """Take (m, P + 1) logits and the (m, 2) classes of subject and object."""
        if self.training and not self.in_training:
            return logits
        rows = pair_labels[:, 0] * self.classes + pair_labels[:, 1]
        return logits + self.table.index_select(0, rows)
