"""One step of message passing between objects and the pairs that they form."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..segments import sum_in_group

ROUTES = 4


class MessageStep(nn.Module):
    """BGNN's gated step. Its four routes run as one batch, in this order: pair to subject, pair to
    object, subject to pair, object to pair."""

    def __init__(self, hidden_dim: int) -> None:
        super().__init__()
        width, bound = 2 * hidden_dim, (2 * hidden_dim) ** -0.5
        self.norm_weight = nn.Parameter(torch.ones(ROUTES, 1, width))
        self.norm_bias = nn.Parameter(torch.zeros(ROUTES, 1, width))
        gates = max(hidden_dim // 4, 1)
        self.gate_weight = nn.Parameter(torch.empty(ROUTES, width, gates).uniform_(-bound, bound))
        self.gate_bias = nn.Parameter(torch.zeros(ROUTES, 1, gates))
        self.update_objects, self.update_pairs = (nn.Linear(width, hidden_dim) for _ in range(2))

    def forward(
        self,
        objects: Tensor,
        relations: Tensor,
        pairs: Tensor,
        shares: Tensor,
        groups: list[int] | None,
    ) -> tuple[Tensor, Tensor]:
        """Return the new (n, H) object states and (m, H) pair states.

        Args:
            shares: (2, m) the weight of each pair's message at its subject and at its object.
            groups: The sizes of the runs of pairs of one type, where messages have types.
        """
        roles = pairs.T.flatten()
        ends = objects.index_select(0, roles).view(2, *relations.shape)
        both = relations.expand(2, -1, -1)
        targets, sources = torch.cat([ends, both]), torch.cat([both, ends])
        joined = torch.cat([targets, sources], dim=2)
        joined = F.layer_norm(joined, joined.shape[2:])
        joined = torch.addcmul(self.norm_bias, joined, self.norm_weight).relu_()
        gates = torch.baddbmm(self.gate_bias, joined, self.gate_weight).sigmoid().mean(2)
        gates = gates * F.pad(shares, (0, 0, 0, 2), value=1) / 2
        messages = gates[..., None] * self.contents(joined, sources, groups)
        at_objects = sum_in_group(roles, messages[:2].flatten(0, 1), len(objects))
        at_pairs = messages[2] + messages[3]
        return (
            objects + self.update_objects(torch.cat([at_objects, objects], dim=1).relu_()),
            relations + self.update_pairs(torch.cat([at_pairs, relations], dim=1).relu_()),
        )

    def contents(self, joined: Tensor, sources: Tensor, groups: list[int] | None) -> Tensor:
        """Return the (4, m, H) messages before their gates."""
        return sources


class TypedMessageStep(MessageStep):
    """HetSGG's step: a message is a linear map of [target, source], chosen by the pair's type.

    With T object types, a pair's is T * its subject's + its object's. Pairs come sorted by it, so
    each is multiplied by its own matrix only.
    """

    end_types: Tensor

    def __init__(self, hidden_dim: int, num_types: int, num_bases: int) -> None:
        super().__init__(hidden_dim)
        self.bases = nn.Parameter(torch.empty(ROUTES, num_bases, 2 * hidden_dim, hidden_dim))
        self.mixtures = nn.Parameter(torch.empty(ROUTES, num_types**2, num_bases))
        self.bias = nn.Parameter(torch.zeros(ROUTES, 1, hidden_dim))
        for matrix in (*self.bases.data.flatten(0, 1), *self.mixtures.data):
            nn.init.xavier_uniform_(matrix)
        # The routes at the object's end see the type the other way round.
        types = torch.arange(num_types**2).view(num_types, num_types)
        ends = torch.stack([types, types.T, types, types.T]).view(ROUTES, -1, 1)
        self.register_buffer('end_types', ends, persistent=False)

    def contents(self, joined: Tensor, sources: Tensor, groups: list[int] | None) -> Tensor:
        assert groups is not None
        mixtures = self.mixtures.take_along_dim(self.end_types, dim=1)
        matrices = (mixtures @ self.bases.flatten(2)).unflatten(2, self.bases.shape[2:])
        runs = zip(joined.split(groups, dim=1), matrices.unbind(1), strict=True)
        return torch.cat([torch.baddbmm(self.bias, run, matrix) for run, matrix in runs], dim=1)
