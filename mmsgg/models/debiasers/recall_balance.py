from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures import Statistics
from mmsgg.utils import InputError

from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import PredictionDebiaser, ScoredPairs

# Above this, the exponential of a log-probability is never 0 in float32.
MIN_LOG = -60.0


def rarities(statistics: Statistics) -> Tensor:
    """Return (P + 1,) what a hit adds to mean recall, in units of what it adds to recall.

    That is 1 / (P x the predicate's share of training); 0 for background and for an unseen one.
    """
    counts = torch.tensor(statistics.predicate_counts)
    return F.pad((counts.sum() / (len(counts) * counts)).where(counts > 0, 0), (0, 1))


@MODELS.register_module()
class RecallBalance(PredictionDebiaser):
    """Predicts for the highest expected R + strength x mR, given the model's probabilities.

    A hit is worth 1 + strength x rarity, so each predicate's odds are multiplied by that. Unlike
    logit adjustment, it hardly moves the common predicates against each other.

    Args:
        strength: By default the one that a ``TuneStage`` has saved with the weights, or else 0.
        count_weight: From 0 to 1, how far the training counts of the pair's two classes correct
            the model first. A regularised head forgets a triplet that it saw only a few times, and
            those are most of what there is of a rare predicate.
        prior_count: How many training relations the model's own prediction counts as, beside them.
    """

    rarities: Tensor
    tuned: Tensor
    rows: Tensor
    counts: Tensor

    def __init__(
        self,
        task: str,
        strength: float | None = None,
        count_weight: float = 0.0,
        prior_count: float = 3.0,
    ) -> None:
        super().__init__(task)
        if (strength or 0) < 0 or not 0 <= count_weight <= 1 or prior_count <= 0:
            raise InputError(
                'RecallBalance needs a strength of at least 0, a count_weight from 0 to 1 and a '
                f'prior_count above 0, but has {strength}, {count_weight} and {prior_count}.'
            )
        self.strength, self.count_weight, self.prior_count = strength, count_weight, prior_count
        self.register_buffer('tuned', torch.zeros(()))

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Compute the (P + 1,) rarity of each predicate, and the table of training counts."""
        self.register_buffer('rarities', rarities(spec.statistics), persistent=False)
        if self.count_weight:
            rows, counts = _count_table(spec.statistics)
            self.register_buffer('rows', rows, persistent=False)
            self.register_buffer('counts', counts, persistent=False)

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Add log(1 + strength x rarity) to each predicate's logit."""
        strength = self.tuned if self.strength is None else self.strength
        bonus = (strength * self.rarities).log1p()
        if not self.count_weight:
            return pairs.logits + bonus
        chunks = zip(in_chunks(pairs.logits), in_chunks(pairs.classes), strict=True)
        return torch.cat([self._with_counts(*chunk) + bonus for chunk in chunks])

    def _with_counts(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Move P(predicate | related) towards its Dirichlet posterior, and keep P(related)."""
        real, unrelated = logits.float().tensor_split([-1], dim=1)
        logs = real.log_softmax(1)
        counts = self.counts[self.rows[classes[:, 0], classes[:, 1]]]
        posterior = (counts + self.prior_count * logs.clamp(min=MIN_LOG).exp()).log()
        mixed = ((1 - self.count_weight) * logs + self.count_weight * posterior).log_softmax(1)
        # This is logsumexp, which does not export for any number of pairs.
        related = (real - logs)[:, :1]
        return torch.cat([mixed + related, unrelated], dim=1)


def _count_table(statistics: Statistics) -> tuple[Tensor, Tensor]:
    """Return (C, C) the row of each pair of classes, and the (k + 1, P) counts in those rows.

    Pairs that training never saw share row 0, so a large vocabulary needs no (C, C, P) table.
    """
    classes = statistics.num_classes
    subjects, objects, predicates, seen = torch.tensor(statistics.triplets).unbind(1)
    codes, inverse = (subjects * classes + objects).unique(return_inverse=True)
    rows = torch.zeros(classes**2, dtype=torch.long)
    rows[codes] = torch.arange(1, len(codes) + 1)
    counts = torch.zeros(len(codes) + 1, len(statistics.predicate_counts))
    counts[inverse + 1, predicates] = seen.float()
    return rows.view(classes, classes), counts
