"""Alternating class-balanced sampling, from Desai et al., "Learning of Visual Relations: The Devil
is in the Tails" (ICCV 2021)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.models.background import background_label
from mmsgg.models.debiasers import DataDebiaser, LossDebiaser, TrainingPairs
from mmsgg.models.relation_heads import HeadSpec, RelationHead
from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError

from .dt2_head import BalancedOutput, DT2Head


@MODELS.register_module()
class ACBS(DataDebiaser, LossDebiaser):
    """Trains new classifiers, in whose losses every predicate or every class has an equal share.

    Batches hold whole images. So an image is repeated as often as a predicate-balanced sampler
    would draw its relations, and weights make the shares equal. Background is one more class.

    Args:
        distillation: The weight with which the student, balanced by class, follows the teacher,
            which learns from the ends of the pairs that are balanced by predicate.
    """

    predicate_weights: Tensor
    class_weights: Tensor

    def __init__(self, task: str, distillation: float = 0.2, temperature: float = 10) -> None:
        super().__init__(task)
        self.distillation, self.temperature = distillation, temperature
        for name in ('predicate_weights', 'class_weights'):
            self.register_buffer(name, torch.empty(0), persistent=False)

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Give the head its untrained classifiers."""
        if not isinstance(head, DT2Head):
            raise InputError(
                f'ACBS retrains the classifiers of DT2Head, which {type(head).__name__} lacks. '
                'Use a debiaser such as BiLevelResampling.'
            )
        head.begin_second_stage()

    def repeats(self, graphs: GraphSet) -> np.ndarray:
        """Return (N,) each image's relations, counted by their rarity; at least 1."""
        predicates = graphs.relations[:, 2]
        rarity = _equalisers(predicates, np.ones(len(predicates)), len(graphs.predicate_counts()))
        draws = np.bincount(graphs.relation_images(), rarity[predicates], len(graphs))
        return draws.round().clip(min=1).astype(np.int64)

    def fit(self, graphs: GraphSet, seed: int) -> None:
        """Compute the weights that balance the repeated images."""
        draws, names = np.zeros(len(graphs)), graphs.vocabulary
        related = graphs.related_images()
        draws[related] = self.repeats(graphs)[related]
        self.predicate_weights = self.predicate_weights.new_tensor(
            _equalisers(
                graphs.relations[:, 2], draws[graphs.relation_images()], len(names.predicates)
            )
        )
        self.class_weights = self.class_weights.new_tensor(
            _equalisers(graphs.labels, draws[graphs.box_images()], len(names.classes))
        )

    def loss_weights(self, pairs: TrainingPairs) -> Tensor:
        """Return the (m,) weights. A pseudo-labelled pair keeps that of background."""
        unrelated = background_label(len(self.predicate_weights))
        return _balanced(self.predicate_weights, pairs.labels.where(~pairs.pseudo, unrelated))

    def losses(self, pairs: TrainingPairs) -> dict[str, Tensor]:
        """Return the losses of the two object classifiers, unless the labels are given."""
        assert isinstance(pairs.output, BalancedOutput) and pairs.batch.labels is not None
        if not pairs.output.student_and_teacher:
            return {}
        student, teacher = (logits.float() for logits in pairs.output.student_and_teacher)
        labels, heat = pairs.batch.labels, self.temperature
        of_ends = F.cross_entropy(teacher, labels, reduction='none')[pairs.pairs].mean(1)
        ours, target = ((logits / heat).log_softmax(1) for logits in (student, teacher.detach()))
        divergence = F.kl_div(ours, target, reduction='none', log_target=True).sum(1)
        weights = _balanced(self.class_weights, labels)
        return {
            'loss_teacher': (self.loss_weights(pairs) * of_ends).sum() / max(len(of_ends), 1),
            'loss_student': (weights * F.cross_entropy(student, labels, reduction='none')).mean(),
            'loss_distillation': self.distillation * heat**2 * (weights * divergence).mean(),
        }


def _equalisers(labels: np.ndarray, draws: np.ndarray, count: int) -> np.ndarray:
    """Return (count,) weights that give each drawn label the same total, at a mean of 1 a draw."""
    totals = np.bincount(labels, draws, count)
    share = totals.sum() / max(int(np.count_nonzero(totals)), 1)
    return (totals > 0) * share / totals.clip(min=1)


def _balanced(weights: Tensor, labels: Tensor) -> Tensor:
    """From the (K,) weights of the classes to those of (m,) labels, background among them.

    The sampler decides how many rows are background, so they share one class's part of the batch.
    """
    unrelated = labels == background_label(len(weights))
    real = (~unrelated).sum().clamp(min=1)
    share = real / (weights > 0).sum().clamp(min=1) / unrelated.sum().clamp(min=1)
    return torch.cat([weights, share[None]])[labels] * len(labels) / real
