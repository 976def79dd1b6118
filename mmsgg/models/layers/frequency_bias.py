"""The frequency prior of Zellers et al., "Neural Motifs" (CVPR 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from ..losses import mean_cross_entropy

MAX_ENTRIES = 250_000_000


def triplet_counts(statistics: Statistics) -> Tensor:
    """Return (C, C, P) training relations by subject class, object class and predicate."""
    classes, predicates = statistics.num_classes, len(statistics.predicate_counts)
    if classes**2 * predicates > MAX_ENTRIES:
        raise InputError(
            f'A frequency table for {classes:,} classes and {predicates:,} predicates is past the '
            f'limit of {MAX_ENTRIES:,} entries. Set model.frequency_bias=None, and use neither '
            'VCTree nor IE-Trans.'
        )
    counts = torch.zeros(classes, classes, predicates)
    *where, seen = torch.tensor(statistics.triplets).unbind(1)
    counts[tuple(where)] = seen.float()
    return counts


def log_frequencies(statistics: Statistics) -> Tensor:
    """Return (C, C, P + 1): log(P(predicate | subject class, object class) + 0.001)."""
    counts = F.pad(triplet_counts(statistics), (0, 1), value=1)
    subjects, objects, overlaps = torch.tensor(statistics.overlaps).unbind(1)
    counts[subjects, objects, -1] += overlaps
    return counts.div_(counts.sum(-1, keepdim=True)).add_(1e-3).log_()


@MODELS.register_module()
class FrequencyBias(nn.Module):
    """Adds :func:`log_frequencies` to the logits of any head.

    Args:
        in_training: Add and train it in training too. Otherwise it is added at prediction only,
            as in ST-SGG's plain runs, and does not shape pseudo-labels.
        weight: Scales the starting table. A head that trained without it has learned most of the
            prior already, so the full weight counts it twice.
        dropout: The dropout rate on the bias, in training.
        own_loss: Train it to predict on its own too, as TDE does.
    """

    #: Weight decay would pull the prior towards equal frequencies.
    no_weight_decay = True
    #: Not carried over from a checkpoint with another vocabulary.
    from_dataset = ('table',)

    def __init__(
        self,
        statistics: Statistics,
        in_training: bool = False,
        weight: float = 1.0,
        dropout: float = 0.0,
        own_loss: bool = False,
    ) -> None:
        super().__init__()
        self.in_training, self.classes = in_training, statistics.num_classes
        self.dropout, self.own_loss = nn.Dropout(dropout), own_loss
        table = log_frequencies(statistics).mul_(weight)
        self.table = nn.Parameter(table.flatten(0, 1), requires_grad=in_training)

    def forward(self, logits: Tensor, pair_labels: Tensor) -> Tensor:
        """Add the bias to (m, P + 1) logits, given the (m, 2) subject and object classes."""
        return logits + self.dropout(self._rows(pair_labels))

    def losses(self, pair_labels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """With ``own_loss``, return the cross-entropy of the bias alone on the (m,) ``labels``."""
        if not self.own_loss:
            return {}
        return {'loss_frequency': mean_cross_entropy(self._rows(pair_labels), labels)}

    def _rows(self, pair_labels: Tensor) -> Tensor:
        return self.table.index_select(0, pair_labels[:, 0] * self.classes + pair_labels[:, 1])
