"""The frequency baseline of Zellers et al., "Neural Motifs" (CVPR 2018)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..features import Features
from ..layers.frequency_bias import log_frequencies
from ..spec import HeadSpec
from .base import HeadOutput, RelationHead


@MODELS.register_module()
class FrequencyHead(RelationHead):
    """Scores a pair by how often training has each predicate between its classes. It never learns.

    Ties, as between classes that were never related, go to the commonest predicate.
    """

    table: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        if not spec.labels_given:
            raise InputError('FrequencyHead cannot label objects. Set model.refine_labels=False.')
        counts = torch.tensor(spec.statistics.predicate_counts)
        table = log_frequencies(spec.statistics).add_(1e-3 * F.pad(counts / counts.sum(), (0, 1)))
        self.register_buffer('table', table, persistent=False)

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as a table lookup needs no intermediate values."""
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Look up each pair's log frequencies by the classes of its subject and object."""
        assert batch.labels is not None
        logits = self.table[*batch.labels[pairs].unbind(1)]
        if self.training:
            # The extractor may have a classifier to train, and DDP needs all of its gradients.
            logits = logits + 0 * (features.objects.sum() + features.of_pairs(pairs[:2]).sum())
        return HeadOutput(logits, batch.labels)
