"""What TDE needs of a head: inputs that can be replaced by their training means."""

import torch
from torch import Tensor, nn

from ..features.geometry import PAIR_CODE_DIM
from ..ops.tally import Tally


class Cause(nn.Module):
    """An input on which TDE intervenes, by replacing it with its running mean from training."""

    mean: Tensor
    filled: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.removed, self.seen = False, Tally(1, dim)
        self.register_buffer('mean', torch.zeros(1, dim))
        self.register_buffer('filled', torch.zeros(1, 1))

    def forward(self, rows: Tensor) -> Tensor:
        """Return the (k, dim) rows, or their running mean while ``removed`` is set."""
        if self.training:
            self.seen.add(rows)
        return self.mean.to(rows.dtype).expand_as(rows) if self.removed else rows

    def update(self, rate: float) -> None:
        """Update the running mean at ``rate``, with a bias correction for its start at 0."""
        mean, count = self.seen.take()
        share = rate * (count > 0)
        self.filled.lerp_(torch.ones_like(share), share)
        self.mean.lerp_(mean, share / self.filled.clamp(min=rate))


class CausalBranches(nn.Module):
    """The layers that TDE's summed readout adds to a head with a context for each object."""

    def __init__(
        self,
        object_dim: int,
        hidden_dim: int,
        joint_dim: int,
        pair_dim: int,
        outputs: int,
        code_dim: int = PAIR_CODE_DIM,
    ) -> None:
        super().__init__()
        self.objects = Cause(object_dim)
        self.geometry = nn.Sequential(
            Cause(code_dim),
            nn.Linear(code_dim, hidden_dim),
            nn.ReLU(),
            nn.Linear(hidden_dim, joint_dim),
            nn.ReLU(),
        )
        self.visual = nn.Linear(pair_dim, outputs)
