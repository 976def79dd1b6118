"""mmsgg's own pseudo-labeller, whose labels come from a frozen teacher."""

import copy
from typing import Self

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from ..background import foreground_probs
from ..debiasers.recall_balance import rarities
from .pseudo_labeller import PseudoLabeller


@MODELS.register_module()
class TeacherLabeller(PseudoLabeller):
    """Takes pseudo-labels from a frozen copy of the model, made at the start of the stage.

    A pair that the copy thinks related gets the predicate that ``RecallBalance`` would choose. On
    the student's own logits that correction would feed on itself.

    Args:
        strength: The strength of that correction.
        threshold: The minimum probability of being related.
    """

    worth: Tensor
    started: Tensor

    def __init__(
        self, statistics: Statistics, strength: float = 0.6, threshold: float = 0.1
    ) -> None:
        policy = dict(type='FixedThreshold', value=threshold)
        super().__init__(statistics, policy, max_per_class=None, needs_overlap=False)
        self.register_buffer('worth', 1 + strength * rarities(statistics)[:-1], persistent=False)
        self.register_buffer('started', torch.tensor(False))

    def attach(self, student: nn.ModuleDict) -> None:
        """Create the teacher on the first call, and copy the student's weights on the second."""
        if self.teacher is None:
            self.teacher = copy.deepcopy(student).requires_grad_(False).eval()
        elif not self.started:  # a resumed run has its teacher from the checkpoint
            self.teacher.load_state_dict(student.state_dict())
            self.started.fill_(True)

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode whatever ``mode`` is, so that the teacher uses no dropout."""
        return super().train(False)

    def propose(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return (m,) 1 - P(background), and the best predicates after weighting by rarity."""
        probs = foreground_probs(logits)
        return probs.sum(1), (probs * self.worth).argmax(1)
