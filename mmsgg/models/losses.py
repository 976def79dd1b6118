from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS


@MODELS.register_module()
class PooledCrossEntropy(nn.Module):
    """Cross-entropy summed over annotated, background and pseudo-labelled pairs, over their number.

    This is the loss of ST-SGG's released code. The paper's Eq. 1 adds three separate means.

    Args:
        beta: The weight of a pseudo-labelled pair.
    """

    def __init__(self, beta: float = 1.0) -> None:
        super().__init__()
        self.beta = beta

    def forward(self, logits: Tensor, labels: Tensor, pseudo: Tensor) -> Tensor:
        """Take (m, P + 1) logits, (m,) labels, and the (m,) mask of the pseudo-labels."""
        losses = F.cross_entropy(logits.float(), labels, reduction='none')
        return losses.where(~pseudo, self.beta * losses).sum() / max(len(labels), 1)
