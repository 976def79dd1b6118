"""ST-SGG's choice of labels for unannotated pairs, from the logits of any head."""

from typing import Any

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics
from mmsgg.structures.batch import Batch

from ..background import background_label, best_foreground
from ..features.geometry import overlap
from ..segments import rank_in_group
from .policy import Evidence, ThresholdPolicy


@MODELS.register_module()
class PseudoLabeller(nn.Module):
    """Gives a background pair with overlapping boxes its best predicate, if confident enough.

    Args:
        policy: Sets the threshold of each predicate.
        max_per_class: At most this many pseudo-labels per image and predicate.
        needs_overlap: False makes every background pair a candidate, as the paper has it.

    Attributes:
        counts: (P,) pseudo-labels given so far, over all ranks.
        teacher: The ``features`` and ``relation_head`` of a teacher, if the logits are not to come
            from the model itself.
    """

    counts: Tensor
    pending: Tensor

    def __init__(
        self,
        statistics: Statistics,
        policy: dict[str, Any],
        max_per_class: int | None = 3,
        needs_overlap: bool = True,
    ) -> None:
        super().__init__()
        self.policy: ThresholdPolicy = MODELS.build(
            policy, default_args=dict(statistics=statistics)
        )
        self.max_per_class, self.needs_overlap = max_per_class, needs_overlap
        self.teacher: nn.ModuleDict | None = None
        predicates = len(statistics.predicate_counts)
        self.register_buffer('counts', torch.zeros(predicates, dtype=torch.long))
        # This rank's Evidence and pseudo-label counts since the last step, as rows.
        self.register_buffer('pending', torch.zeros(5, predicates), persistent=False)

    def attach(self, student: nn.ModuleDict) -> None:
        """Receive the model's ``features`` and ``relation_head`` when built and before training."""

    @torch.no_grad()
    def forward(
        self, batch: Batch, pairs: Tensor, logits: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the (m,) labels with pseudo-labels written in, and the (m,) mask of those."""
        predicates = len(self.counts)
        candidate = (labels == background_label(predicates)) & self.eligible(batch, pairs)
        # Leaving the others out saves work on the CPU; a GPU would wait for their number.
        rows = (
            candidate.nonzero()[:, 0]
            if pairs.is_cpu
            else torch.arange(len(pairs), device=pairs.device)
        )
        confidence, guess = self.propose(logits.index_select(0, rows))
        open_ = candidate[rows]
        chosen = passing = open_ & (confidence >= self.policy.thresholds[guess])
        if self.max_per_class is not None:
            groups = torch.where(passing, batch.images[pairs[rows, 0]] * predicates + guess, -1)
            chosen = passing & (rank_in_group(groups, confidence) < self.max_per_class)
        evidence = [open_, open_ * confidence, passing, passing * confidence, chosen]
        self.pending.index_add_(1, guess, torch.stack(evidence))
        labels = labels.index_copy(0, rows, guess.where(chosen, labels[rows]))
        return labels, candidate.index_copy_(0, rows, chosen)

    def propose(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return (m,) confidences to compare with the thresholds, and the (m,) predicates."""
        return best_foreground(logits)

    def eligible(self, batch: Batch, pairs: Tensor) -> Tensor:
        """Return the (m,) mask of the pairs whose boxes allow a pseudo-label."""
        ends = (batch.boxes.index_select(0, column) for column in pairs.unbind(1))
        return overlap(*ends) | (not self.needs_overlap)

    def step(self) -> None:
        """Update the thresholds from all ranks' candidates. ``CATMHook`` calls this."""
        all_reduce(self.pending)
        self.policy.update(Evidence(*self.pending[:4]))
        self.counts += self.pending[4].long()
        self.pending.zero_()
