"""EGTR as a one-stage model: from matched queries to its losses, and from sigmoids to scores."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert

from mmsgg.models import OneStageModel
from mmsgg.models.background import IGNORED, background_label
from mmsgg.models.builder import Cfg
from mmsgg.models.debiasers import LossDebiaser, TrainingPairs
from mmsgg.models.relation_heads import HeadOutput
from mmsgg.models.task_modules.matching import box_cost
from mmsgg.models.task_modules.pairs import all_pairs, annotated_predicates, find_pairs
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .head import softmax_logits
from .loss import Targets, match_quality


@MODELS.register_module()
class EGTR(OneStageModel):
    """Trains ``EGTRHead`` on all pairs of queries, by ``HardTripletLoss``.

    Ranking, pseudo-labellers and debiasers get the scores as softmax logits, as from any head. The
    pair sampler only chooses the pairs that may be pseudo-labelled or weighted.

    Args:
        smoothing: What the target of a perfectly detected object lacks of 1; 0 turns it off.
        train_decoder: With a frozen detector, train its decoder and heads all the same. Its trunk
            stays frozen and cached.
    """

    def __init__(
        self, detector: Cfg, smoothing: float = 1e-14, train_decoder: bool = False, **options: Any
    ) -> None:
        super().__init__(detector, **options)
        if not isinstance(smoothing, int | float) or not 0 <= smoothing < 1:
            raise InputError(f'model.smoothing is {smoothing!r}, not at least 0 and below 1.')
        self.smoothing = smoothing
        self.train_decoder = train_decoder and not options.get('fine_tune')
        if self.train_decoder and self.detector.frozen:
            trunk = self.detector.requires_grad_().trunk
            assert trunk is not None
            trunk.requires_grad_(False)

    @property
    def trains_detector(self) -> bool:
        """Whether training changes the detector's outputs, so that only its trunk is cached."""
        return self.train_decoder or super().trains_detector

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the relation losses, and DETR's set losses if the detector trains."""
        if self.trains_detector:
            return super().loss_by_batch(batch)
        return self.relation_losses(self.extract_feat(batch))

    def relation_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses of all that follows the detector, on a batch that holds its outputs."""
        if max(batch.counts) < 2:
            return super().relation_losses(batch)
        batch, background = self._with_targets(batch), background_label(self.num_predicates)
        pairs, features = all_pairs(batch), self.features(batch)
        output = super()._score(batch, features, pairs, for_training=True)
        logits, output = output.predicate_logits, _for_softmax(output)

        sampled, given = self.pair_sampler(batch, self.num_predicates)
        self.positives += (given != background).sum()
        labels = torch.full_like(pairs[:, 0], IGNORED)
        labels[find_pairs(batch, pairs, sampled)] = given
        labels, pseudo = self._pseudo_labels(batch, pairs, output, labels)
        labels = labels.where(labels != IGNORED, background)

        scored = TrainingPairs(batch, pairs, output, labels, pseudo)
        losses, weights = dict(features.losses), torch.ones_like(labels, dtype=torch.float32)
        for debiaser in self.debiasers_of(LossDebiaser):
            losses |= debiaser.losses(scored)
            weights = weights * debiaser.loss_weights(scored)
            logits = debiaser.adjust_logits(scored, logits)
        return losses | self.relation_loss(logits, self.targets(scored), weights)

    def targets(self, scored: TrainingPairs) -> Targets:
        """Return what the loss needs to know about all pairs of a batch of matched queries."""
        batch, pairs, pseudo = scored.batch, scored.pairs, scored.pseudo
        assert batch.labels is not None and batch.relations is not None
        true = annotated_predicates(batch, pairs, self.num_predicates)
        true.scatter_(1, (scored.labels * pseudo)[:, None], (pseudo | true[:, 0])[:, None])
        rows = find_pairs(batch, pairs, batch.relations[:, :2])
        rows = rows.where(batch.relations[:, 2] == IGNORED, len(pairs))
        ignored = pseudo.new_zeros(len(pairs) + 1).index_fill_(0, rows, True)[:-1]
        matched = (batch.labels != background_label(self.num_classes))[pairs].all(1)
        quality = self.quality(batch)[pairs].prod(1)
        return Targets(len(batch.counts), true, matched, quality, pseudo, ignored)

    @torch.no_grad()
    def quality(self, batch: Batch) -> Tensor:
        """Return (n,) each query's :func:`match_quality`, and 0 for one without a box."""
        truth, (annotated, queries) = batch.truth, self.match(batch)
        assert truth is not None and truth.labels is not None
        ends = truth.unit_boxes[annotated], batch.unit_boxes[queries]
        costs = box_cost(*(box_convert(boxes, 'xyxy', 'cxcywh') for boxes in ends)).diagonal()
        probs = batch.features['logits'].float().softmax(1)[queries, truth.labels[annotated]]
        found = match_quality(probs, costs.float(), self.smoothing)
        return found.new_zeros(len(batch.boxes)).index_copy_(0, queries, found)

    def _score(self, *arguments: Any, **options: Any) -> HeadOutput:
        return _for_softmax(super()._score(*arguments, **options))


def _for_softmax(output: HeadOutput) -> HeadOutput:
    return replace(output, predicate_logits=softmax_logits(output.predicate_logits))
