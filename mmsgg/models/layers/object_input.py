import torch
from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..features import Features
from ..features.geometry import BOX_CODE_DIM, box_code
from ..ops.batch_norm import BatchNorm
from .word_table import WordTable


class ObjectInput(nn.Module):
    """The object representation from which most heads start.

    Args:
        momentum: The momentum of the position embedding's batch norm. The papers' 0.001 needs
            thousands of steps.
    """

    def __init__(
        self,
        num_classes: int,
        object_dim: int,
        word_dim: int,
        position_dim: int,
        momentum: float = 0.05,
    ) -> None:
        super().__init__()
        self.num_classes, self.object_dim, self.word_dim = num_classes, object_dim, word_dim
        self.dim = object_dim + word_dim + position_dim
        self.words = WordTable(num_classes, word_dim)
        self.position = nn.Sequential(
            nn.Linear(BOX_CODE_DIM, 32),
            BatchNorm(32, momentum=momentum),
            nn.Linear(32, position_dim),
            nn.ReLU(),
        )

    def forward(self, batch: Batch, features: Features) -> Tensor:
        """Return (n, dim): RoI feature, probability-weighted word vector and box embedding."""
        words = features.class_probs @ self.words.weight
        return torch.cat(
            [features.objects, words, self.position(box_code(batch.inclusive_boxes))], dim=1
        )
