"""EGTR's pair features: a gated sum over the decoder's layers."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.features import FeatureExtractor, Features
from mmsgg.models.features.base import class_probs
from mmsgg.models.features.geometry import PAIR_CODE_DIM, pair_code
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError


@MODELS.register_module()
class GatedFeatures(FeatureExtractor):
    """The sum over the sources l of sigmoid(gate([S_i^l, O_j^l])) x [S_i^l, O_j^l], for a pair ij.

    S and O are each source's own projections of the subject's query and of the object's key.

    Args:
        channels: The widths of the detector's outputs.
        role_dim: The width of S and of O.
        gain: Standardise each source, and scale it by this. Below 1, the sources are learned more
            slowly than the geometry. With None they stay as they are, as in the paper.
        geometry: Add a linear map of the pair's boxes, which the paper does not have.
    """

    def __init__(
        self,
        channels: dict[str, int],
        num_classes: int,
        labels_given: bool,
        role_dim: int = 256,
        gain: float | None = None,
        geometry: bool = False,
    ) -> None:
        super().__init__()
        if 'sources' not in channels:
            raise InputError(
                "GatedFeatures reads a DETR's self-attention, which this detector does not return. "
                'Set detector.type=AttentionDetr.'
            )
        self.num_classes, self.labels_given = num_classes, labels_given
        self.object_dim, self.pair_dim = channels['objects'], 2 * role_dim
        # Each source's layer for queries, and then its layer for keys.
        self.project = nn.ModuleList(
            nn.Linear(self.object_dim, role_dim)
            for _ in range(channels['sources'] // self.object_dim)
        )
        self.gain, self.gate = gain, nn.Linear(self.pair_dim, 1)
        self.geometry = nn.Linear(PAIR_CODE_DIM, self.pair_dim) if geometry else None

    def forward(self, batch: Batch) -> Features:
        """Project the sources. The objects' features stay the detector's."""
        sources = batch.features['sources'].float().unflatten(1, (len(self.project), -1))
        if self.gain is not None:
            sources = self.gain * F.layer_norm(sources, sources.shape[2:])
        parts = zip(self.project, sources.unbind(1), strict=True)
        roles = batch.pad(torch.stack([layer(source) for layer, source in parts], dim=1))
        probs = class_probs(batch, self.num_classes, self.labels_given)
        of_pairs = partial(self._of_pairs, batch, roles[:, :, 0::2], roles[:, :, 1::2])
        return Features(batch.features['objects'].float(), probs, of_pairs)

    def _of_pairs(self, batch: Batch, subjects: Tensor, objects: Tensor, pairs: Tensor) -> Tensor:
        """From (B, N, sources, role_dim) S and O to the (m, pair_dim) features of (m, 2) pairs.

        The gate is linear, so no (B, N, N, sources, pair_dim) tensor is needed.
        """
        of_subject, of_object = self.gate.weight[0].chunk(2)
        rows, columns = subjects @ of_subject + self.gate.bias, objects @ of_object
        gates = (rows[:, :, None] + columns[:, None]).sigmoid()
        (i, j), n = pairs.unbind(1), subjects.size(1)
        # Each half comes out with its own role as the first index of a pair.
        by_subject, by_object = gates @ subjects, gates.transpose(1, 2) @ objects
        starts, i, j = batch.images[i] * n * n, batch.slots[i], batch.slots[j]
        halves = [
            by_subject.flatten(0, 2).index_select(0, starts + i * n + j),
            by_object.flatten(0, 2).index_select(0, starts + j * n + i),
        ]
        joint = torch.cat(halves, dim=1)
        if self.geometry is None:
            return joint
        return joint + self.geometry(pair_code(*batch.unit_boxes[pairs].unbind(1)))
