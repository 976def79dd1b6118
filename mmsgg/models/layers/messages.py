"""One step of message passing between objects and the pairs that they form."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..ops.linear import linear
from ..segments import sum_in_group
from ..task_modules.pairs import PAIR_CHUNK

ROUTES = 4
CACHED_VALUES = 2**17
# For more pairs than this, it pays to lay a matrix out as `linear` wants it.
REUSED = 32
# The size of each run of pairs, and the (H, 2H) matrix of each route if messages have types.
Runs = list[tuple[int, list[Tensor] | None]]


class MessageStep(nn.Module):
    """One step of BGNN's gated message passing.

    Its four routes are pair to subject, pair to object, subject to pair and object to pair. Sending
    is separate from collecting, because only the latter depends on a neck's edge weights.
    """

    bias: Tensor

    def __init__(self, hidden_dim: int) -> None:
        super().__init__()
        width, bound = 2 * hidden_dim, (2 * hidden_dim) ** -0.5
        self.norm_weight = nn.Parameter(torch.ones(ROUTES, 1, width))
        self.norm_bias = nn.Parameter(torch.zeros(ROUTES, 1, width))
        gates = max(hidden_dim // 4, 1)
        self.gate_weight = nn.Parameter(torch.empty(ROUTES, width, gates).uniform_(-bound, bound))
        self.gate_bias = nn.Parameter(torch.zeros(ROUTES, 1, gates))
        self.update_objects, self.update_pairs = (nn.Linear(width, hidden_dim) for _ in range(2))

    def runs(self, groups: list[int]) -> Runs:
        """Return all pairs as one run for :meth:`send`, since messages here have no types."""
        return [(sum(groups), None)]

    def send(
        self, objects: Tensor, relations: Tensor, pairs: Tensor, runs: Runs
    ) -> tuple[Tensor, Tensor]:
        """Return each pair's (2, m, H) messages to its two objects, and its new (m, H) state."""
        # On the CPU, a chunk that stays in the cache takes half the time.
        step = max(CACHED_VALUES // relations.size(1), 1) if pairs.is_cpu else PAIR_CHUNK
        sizes = [size for size, _ in runs]
        results = [
            self._send(objects, own, ends, matrices)
            for (_, matrices), states, run in zip(
                runs, relations.split(sizes), pairs.split(sizes), strict=True
            )
            for own, ends in zip(states.split(step), run.split(step), strict=True)
        ]
        to_subjects, to_objects, states = zip(*results, strict=True)
        return torch.cat(to_subjects + to_objects).view(2, *relations.shape), torch.cat(states)

    def collect(self, messages: Tensor, pairs: Tensor, shares: Tensor, count: int) -> Tensor:
        """Return the (count, H) sums at each object, given the (2, m) weights of the messages."""
        return sum_in_group(pairs.T.flatten(), (messages * shares[..., None]).flatten(0, 1), count)

    def receive(self, objects: Tensor, collected: Tensor) -> Tensor:
        """Return the new (n, H) object states, given the sums of their messages."""
        return objects + self.update_objects(torch.cat([collected, objects], dim=1).relu_())

    def _send(
        self, objects: Tensor, relations: Tensor, pairs: Tensor, matrices: list[Tensor] | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        width, messages = relations.size(1), {}
        for role in range(2):
            ends = objects.index_select(0, pairs[:, role])
            # Both directions normalise the same values, as [target, source].
            normed = F.layer_norm(torch.cat([ends, relations], dim=1), (2 * width,))
            for route, both, source in (
                (role, normed, relations),
                (role + 2, normed.roll(width, 1), ends),
            ):
                joined = torch.addcmul(self.norm_bias[route], both, self.norm_weight[route]).relu_()
                gates = linear(joined, self.gate_weight[route].T, self.gate_bias[route, 0])
                if matrices is not None:
                    source = linear(joined, matrices[route], self.bias[route, 0])
                messages[route] = source * (gates.sigmoid().mean(1, keepdim=True) / 2)
        joined = torch.cat([messages[2] + messages[3], relations], dim=1).relu_()
        return messages[0], messages[1], relations + self.update_pairs(joined)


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

    def runs(self, groups: list[int]) -> Runs:
        """Return the number of pairs and the four routes' matrices for each pair type present."""
        present = [kind for kind, size in enumerate(groups) if size] or [0]
        mixtures = self.mixtures.take_along_dim(self.end_types[:, present], dim=1)
        matrices = (mixtures @ self.bases.flatten(2)).unflatten(2, self.bases.shape[2:]).mT
        return [
            (groups[kind], list((own.contiguous() if groups[kind] > REUSED else own).unbind()))
            for kind, own in zip(present, matrices.unbind(1), strict=True)
        ]
