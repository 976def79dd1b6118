"""From the predictor's logits to losses."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS, TASK_UTILS
from mmsgg.structures.batch import Batch

from .background import IGNORED, background_label
from .base import Scan
from .builder import Cfg, build_part
from .debiasers import DataDebiaser, LossDebiaser, TrainingPairs
from .detection_model import detection_losses
from .detections import label_detections
from .predictor import Predictor
from .pseudo_labellers import PseudoLabeller
from .relation_heads import HeadOutput
from .task_modules.pairs import all_pairs, annotated_predicates


@MODELS.register_module()
class SceneGraphModel(Predictor):
    """A :class:`Predictor`, whose options it takes too, with all that trains it.

    Args:
        object_loss: By default, cross-entropy.
        fine_tune: Train only the head's last layers, and the frequency bias if that trains.

    Attributes:
        positives: How many annotated pairs this process has trained on.
    """

    positives: Tensor

    def __init__(
        self,
        pair_sampler: Cfg,
        relation_loss: Cfg,
        object_loss: Cfg | None = None,
        pseudo_labeller: Cfg | None = None,
        fine_tune: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.register_buffer('positives', torch.tensor(0), persistent=False)
        self.pair_sampler = TASK_UTILS.build(pair_sampler)
        self.relation_loss = build_part(relation_loss)
        self.object_loss = build_part(object_loss) or F.cross_entropy
        if fine_tune:
            self.detector.requires_grad_(False).frozen = True
            self.features.requires_grad_(False)
            self.relation_head.requires_grad_(False)
            for layer in self.relation_head.last_layers():
                layer.requires_grad_()
        self.pseudo_labeller: PseudoLabeller | None = build_part(
            pseudo_labeller, statistics=self.statistics
        )
        self._show_student()

    def before_training(self, scan: Scan) -> None:
        """Let a pseudo-labeller copy the starting weights as its teacher."""
        self._show_student()

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the relation losses, and the detector's own if it trains."""
        own = {} if self.detector.frozen else detection_losses(self.detector, batch)
        return own | self.relation_losses(self.extract_feat(batch))

    def label_objects(self, batch: Batch) -> Batch:
        """Give a batch of detections the labels and relations of the annotations, its ``truth``."""
        return label_detections(batch, self.num_classes)

    def relation_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses of all that follows the detector, on a batch that holds its outputs."""
        batch = self._with_targets(batch)
        if max(batch.counts) < 2:
            # Nothing to learn; but every rank must give every weight a gradient in every step.
            sums = [weight.sum() for weight in self.parameters() if weight.requires_grad]
            return {'loss_relation': 0 * torch.stack(sums).sum()}
        pairs, labels = self.pair_sampler(batch, self.num_predicates)
        self.positives += (labels != background_label(self.num_predicates)).sum()
        features = self.features(batch)
        output = self._score(batch, features, pairs, for_training=True)
        losses, logits = features.losses | output.losses, output.predicate_logits
        labels, pseudo = self._pseudo_labels(batch, pairs, output, labels)
        weights = torch.ones_like(labels, dtype=torch.float32)
        scored = TrainingPairs(batch, pairs, output, labels, pseudo)
        for debiaser in self.debiasers_of(LossDebiaser):
            weights = weights * debiaser.loss_weights(scored)
            logits = debiaser.adjust_logits(scored, logits)
            losses |= debiaser.losses(scored)
        if output.label_losses is not None:
            losses |= output.label_losses(labels)
        if self.frequency_bias is not None:
            losses |= self.frequency_bias.losses(scored.classes, labels)
        losses['loss_relation'] = self.relation_loss(logits, labels, pseudo, weights)
        if output.object_logits is not None:
            assert batch.labels is not None
            losses['loss_object'] = self.object_loss(output.object_logits.float(), batch.labels)
        return losses

    def unlabelled_loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Only pseudo-labels teach here: no part sees a pair of these images as unrelated."""
        batch = replace(self.extract_feat(batch), relations=None)
        if max(batch.counts) < 2:
            return {'loss_unlabelled': batch.boxes.new_zeros(())}
        pairs = self.pair_sampler.unlabelled(batch)
        output = self._score(batch, self.features(batch), pairs, for_training=True)
        losses = self.relation_loss.of_pseudo_labels(
            output.predicate_logits, *self._pseudo_labels(batch, pairs, output)
        )
        return {'loss_unlabelled': losses.mean()}

    def propose(self, batch: Batch) -> Tensor:
        """Return the (k, 3) pseudo-labels that the unannotated pairs of given boxes get now."""
        batch = self.extract_feat(batch)
        if max(batch.counts) < 2:
            return batch.images.new_zeros(0, 3)
        pairs = all_pairs(batch)
        pairs = pairs[~annotated_predicates(batch, pairs, self.num_predicates).any(1)]
        output = self._score(batch, self.features(batch), pairs, for_training=True)
        labels, pseudo = self._pseudo_labels(batch, pairs, output)
        return torch.column_stack([pairs, labels])[pseudo]

    def after_step(self) -> None:
        """Let each debiaser update its state."""
        for debiaser in self.debiasers:
            debiaser.step()

    def _show_student(self) -> None:
        if self.pseudo_labeller is not None:
            parts = {'features': self.features, 'relation_head': self.relation_head}
            self.pseudo_labeller.attach(nn.ModuleDict(parts))

    @torch.no_grad()
    def _pseudo_labels(
        self, batch: Batch, pairs: Tensor, output: HeadOutput, labels: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the (m,) labels, by default background, with pseudo-labels in; and their mask."""
        if labels is None:
            labels = torch.full_like(pairs[:, 0], background_label(self.num_predicates))
        if (labeller := self.pseudo_labeller) is None:
            return labels, torch.zeros_like(labels, dtype=torch.bool)
        if (teacher := labeller.teacher) is not None:
            features = teacher['features'](batch)
            output = self._score(batch, features, pairs, True, head=teacher['relation_head'])
        offered = labels if output.open_pairs is None else labels.where(output.open_pairs, IGNORED)
        guesses, pseudo = labeller(batch, pairs, output.predicate_logits, offered)
        return guesses.where(pseudo, labels), pseudo

    def _with_targets(self, batch: Batch) -> Batch:
        """Apply the debiasers to the annotated relations and, in SGDet, move them to detections."""
        truth = batch.truth or batch
        relations = truth.relations
        assert relations is not None
        if droppers := self.debiasers_of(DataDebiaser):
            dropped = torch.stack([debiaser.drop(truth) for debiaser in droppers]).any(0)
            if batch.truth is None:
                return replace(batch, relations=relations[~dropped])
            predicates = relations[:, 2].where(~dropped, IGNORED)
            relations = torch.column_stack([relations[:, :2], predicates])
        if batch.truth is None:
            return batch
        batch = replace(batch, truth=replace(truth, relations=relations))
        return self.label_objects(batch)
