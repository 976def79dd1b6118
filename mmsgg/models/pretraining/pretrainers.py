"""Self-supervised losses on two views of the same pairs, from mmpretrain's necks, heads and losses.

mmpretrain takes seconds to import, so that happens when one of them is built.
"""

from typing import Any

import torch
from mmengine.dist import all_gather, get_world_size
from mmengine.model import ExponentialMovingAverage
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS

from ..layers.attention import MASKED
from ..layers.relation_encoder import RelationEncoder


def _part(kind: str, **options: Any) -> Any:
    from mmpretrain.registry import MODELS as PARTS

    return PARTS.build(dict(options, type=kind, _scope_='mmpretrain'))


def _neck(*widths: int, layers: int, last_norm: bool) -> dict[str, Any]:
    return dict(
        zip(('in_channels', 'hid_channels', 'out_channels'), widths, strict=True),
        num_layers=layers,
        with_last_bn=last_norm,
        with_last_bias=not last_norm,
        with_avg_pool=False,
        norm_cfg=dict(type='BN1d'),
    )


def gather(rows: Tensor) -> Tensor:
    """Join the (k, ...) rows of all ranks, whose k may differ, with a gradient to this rank's."""
    from mmpretrain.models.selfsup.simclr import GatherLayer

    if (ranks := get_world_size()) == 1:
        return rows
    counts = torch.cat(all_gather(torch.tensor([len(rows)], device=rows.device))).tolist()
    # Every rank computes the whole loss but gets its own share of the gradient, and DDP averages.
    if rows.requires_grad:
        rows = rows + (ranks - 1) * (rows - rows.detach())
    padded = torch.cat([rows, rows.new_zeros(max(counts) - len(rows), *rows.shape[1:])])
    return torch.cat([part[:k] for part, k in zip(GatherLayer.apply(padded), counts, strict=True)])


class Network(nn.Module):
    """The encoder, and the projector that only pretraining uses."""

    def __init__(self, encoder: RelationEncoder) -> None:
        super().__init__()
        self.encoder, widths = encoder, [encoder.dim] * 3
        self.projector = _part('NonLinearNeck', **_neck(*widths, layers=3, last_norm=True))

    def forward(self, views: Tensor) -> Tensor:
        """Encode and project V views of m pairs, from (V, m, 2, object_dim) to (V, m, dim)."""
        return self.projector([self.encoder(views.flatten(0, 1))])[0].unflatten(0, views.shape[:2])


class Pretrainer(nn.Module):
    """The base class of self-supervised losses. The model supplies the ``encoder`` to train."""

    def __init__(self, encoder: RelationEncoder) -> None:
        super().__init__()
        self.network = Network(encoder)

    def forward(self, views: Tensor, kinds: Tensor) -> Tensor:
        """Return the loss.

        Args:
            views: (2, m, 2, object_dim) the pairs' own features, and the swapped ones; m >= 2.
            kinds: (m,) equal for pairs with the same two labels.
        """
        raise NotImplementedError


def _contrastive_head(temperature: float) -> Any:
    return _part('ContrastiveHead', loss=dict(type='CrossEntropyLoss'), temperature=temperature)


@MODELS.register_module()
class SimCLR(Pretrainer):
    """Contrasts a pair's two views against the views of all other pairs, over all ranks.

    Args:
        mask_same_labels: Leave out the negatives whose two labels are the pair's own.
    """

    def __init__(
        self, encoder: RelationEncoder, temperature: float = 0.1, mask_same_labels: bool = False
    ) -> None:
        super().__init__(encoder)
        self.head, self.mask_same_labels = _contrastive_head(temperature), mask_same_labels

    def forward(self, views: Tensor, kinds: Tensor) -> Tensor:
        """Return the InfoNCE loss, with each of the two views as an anchor."""
        z = gather(F.normalize(self.network(views).float(), dim=2).transpose(0, 1))
        groups = gather(kinds) if self.mask_same_labels else torch.arange(len(z), device=z.device)
        groups, flat = groups.repeat_interleave(2), z.flatten(0, 1)
        negatives = (flat @ flat.T).float().masked_fill(groups[:, None] == groups, MASKED)
        return self.head.loss((z * z.flip(1)).sum(2).view(-1, 1), negatives)


@MODELS.register_module()
class MoCo(Pretrainer):
    """Contrasts a pair against a queue of earlier keys, which come from a momentum encoder.

    Args:
        momentum: The share of the trained weights that the average takes in each step.
    """

    queue: Tensor

    def __init__(
        self,
        encoder: RelationEncoder,
        temperature: float = 0.1,
        momentum: float = 0.01,
        queue_length: int = 4096,
    ) -> None:
        super().__init__(encoder)
        self.head = _contrastive_head(temperature)
        self.target = ExponentialMovingAverage(self.network, momentum)
        self.register_buffer('queue', F.normalize(torch.randn(queue_length, encoder.dim)))

    def forward(self, views: Tensor, kinds: Tensor) -> Tensor:
        """Update the momentum encoder, compute the InfoNCE loss, and enqueue the new keys."""
        self.target.update_parameters(self.network)
        queries = F.normalize(self.network(views[:1])[0].float())
        keys = F.normalize(self.target(views[1:])[0].float())
        loss = self.head.loss((queries * keys).sum(1, True), (queries @ self.queue.T).float())
        self.queue = torch.cat([gather(keys), self.queue])[: len(self.queue)]
        return loss


@MODELS.register_module()
class SimSiam(Pretrainer):
    """Predicts each view's projection from the other's, without a gradient through the target."""

    def __init__(self, encoder: RelationEncoder) -> None:
        super().__init__(encoder)
        predictor = _neck(encoder.dim, encoder.dim // 4, encoder.dim, layers=2, last_norm=False)
        self.head = _part(
            'LatentPredictHead',
            predictor=dict(predictor, type='NonLinearNeck'),
            loss=dict(type='CosineSimilarityLoss', shift_factor=2, scale_factor=2),
        )

    def targets(self, views: Tensor, projections: Tensor) -> Tensor:
        """Return the (2, m, dim) targets, which here are the network's own projections."""
        return projections

    def forward(self, views: Tensor, kinds: Tensor) -> Tensor:
        """Return the cosine loss between each view's prediction and the other view's target."""
        z = self.network(views)
        return self.head.loss(z.flatten(0, 1), self.targets(views, z).flip(0).flatten(0, 1))


@MODELS.register_module()
class BYOL(SimSiam):
    """SimSiam with targets from a momentum encoder; ``momentum`` is as in :class:`MoCo`."""

    def __init__(self, encoder: RelationEncoder, momentum: float = 0.01) -> None:
        super().__init__(encoder)
        self.target = ExponentialMovingAverage(self.network, momentum)

    def targets(self, views: Tensor, projections: Tensor) -> Tensor:
        """Update the momentum encoder, and return its (2, m, dim) projections of the views."""
        self.target.update_parameters(self.network)
        return self.target(views)


@MODELS.register_module()
class BarlowTwins(Pretrainer):
    """Makes the two views' cross-correlation, over the pairs of all ranks, the identity."""

    def __init__(self, encoder: RelationEncoder, off_diagonal: float = 0.0051) -> None:
        super().__init__(encoder)
        # mmpretrain's head assumes that every rank has equally many rows.
        self.loss = _part('CrossCorrelationLoss', lambd=off_diagonal)

    def forward(self, views: Tensor, kinds: Tensor) -> Tensor:
        """Return the loss on the (dim, dim) cross-correlation of the standardised projections."""
        z = gather(self.network(views).float().transpose(0, 1))
        first, second = F.batch_norm(z.flatten(1), None, None, training=True).chunk(2, dim=1)
        return self.loss((first.T @ second).float() / len(z))
