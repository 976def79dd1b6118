"""The linear probe, by which Chen et al., "A Simple Framework for Contrastive Learning of Visual
Representations" (ICML 2020), and most others judge a self-supervised encoder."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..features import Features
from ..layers.relation_encoder import ENCODER_DIM, RelationEncoder
from ..ops.batch_norm import BatchNorm
from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks


@MODELS.register_module()
class LinearProbeHead(RelationHead):
    """One linear layer on the frozen relational encoder. It reads neither boxes nor labels.

    Its inputs are standardised and scaled to about unit length, so that encoders of any scale and
    width compare under one learning rate.

    Args:
        use_encoder: If not, it reads the encoder's inputs: the detector's features of both objects.
    """

    prior: Tensor

    def __init__(
        self, spec: HeadSpec, encoder_dim: int = ENCODER_DIM, use_encoder: bool = True
    ) -> None:
        super().__init__()
        if not spec.labels_given:
            raise InputError('LinearProbeHead cannot label objects. Set model.refine_labels=False.')
        self.encoder = None
        if use_encoder:
            self.encoder = RelationEncoder(spec.object_dim, encoder_dim).requires_grad_(False)
        self.width = encoder_dim if use_encoder else 2 * spec.object_dim
        self.standardise = BatchNorm(self.width, affine=False)
        self.classify = spec.build_classifier(self.width)
        # On centred inputs, only the bias can tell how rare relations are, and it learns slowly.
        counts = [*spec.statistics.predicate_counts, spec.statistics.overlaps[:, 2].sum()]
        self.register_buffer('prior', torch.tensor(counts).add(0.5).log(), persistent=False)

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks and only their logits are kept."""
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score each pair by the features of its two objects alone."""
        assert batch.labels is not None
        if self.encoder is None:
            objects = F.layer_norm(features.objects, features.objects.shape[1:])
            inputs = (objects[chunk].flatten(1) for chunk in in_chunks(pairs))
        else:
            encode = self.encoder.among(features.objects)
            inputs = (encode(chunk) for chunk in in_chunks(pairs))
        logits = [self.classify(self.standardise(rows) / self.width**0.5) for rows in inputs]
        return HeadOutput(torch.cat(logits) + self.prior, batch.labels)
