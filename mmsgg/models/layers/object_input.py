import torch
from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..features import Features
from ..features.geometry import BOX_CODE_DIM, box_code
from .word_table import WordTable


class ObjectInput(nn.Module):
    """What most heads start from: [box feature, expected word vector, position], (n, dim)."""

    def __init__(self, num_classes: int, object_dim: int, word_dim: int, position_dim: int) -> None:
        super().__init__()
        self.dim = object_dim + word_dim + position_dim
        self.words = WordTable(num_classes, word_dim)
        # The reference's momentum of 0.001 would need thousands of steps to leave its start.
        self.position = nn.Sequential(
            nn.Linear(BOX_CODE_DIM, 32),
            nn.BatchNorm1d(32, momentum=0.05),
            nn.Linear(32, position_dim),
            nn.ReLU(),
        )

    def forward(self, batch: Batch, features: Features) -> Tensor:
        words = features.class_probs @ self.words.weight
        return torch.cat(
            [features.objects, words, self.position(box_code(batch.unit_boxes))], dim=1
        )
