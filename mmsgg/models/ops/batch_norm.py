from torch import Tensor, nn
from torch.nn import functional as F


class BatchNorm(nn.BatchNorm1d):
    """A ``BatchNorm1d`` that also trains on batches of one row or none, which SGDet can give."""

    def forward(self, input: Tensor) -> Tensor:
        """Normalise (n, C) rows, with the running statistics if there are fewer than two."""
        if not self.training or len(input) > 1:
            return super().forward(input)
        statistics = self.running_mean, self.running_var
        return F.batch_norm(input, *statistics, self.weight, self.bias, eps=self.eps)
