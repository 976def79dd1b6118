"""The one path from a batch to losses or to ranked triplets."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS, TASK_UTILS
from mmsgg.structures import SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import IGNORED, background_label, foreground_probs, with_background
from .base_model import BatchModel, Cfg, Scan, accepts, build_part
from .debiasers import Debiaser
from .detections import label_detections, label_nms
from .features import FeatureExtractor, Features
from .layers import WordTable
from .layers.relation_encoder import RelationEncoder
from .pairs import all_pairs, annotated_predicates, most_confident
from .products import use_fast_products
from .pseudo_labellers import PseudoLabeller
from .ranking import object_graphs, rank_graphs
from .relation_heads import HeadOutput, HeadSpec, RelationHead
from .word_vectors import WordVectors


class Inference(NamedTuple):
    """A batch's n objects and m pairs, scored.

    Attributes:
        batch: Of those objects.
        pairs: (m, 2).
        logits: (m, P + 1).
        labels: (n,) the class of each object.
        scores: (n,) the confidence in it.
        features: (m, relation_dim), if they were asked for.
    """

    batch: Batch
    pairs: Tensor
    logits: Tensor
    labels: Tensor
    scores: Tensor
    features: Tensor | None


@MODELS.register_module()
class SceneGraphModel(BatchModel):
    """Joins a frozen detector, a feature extractor, a relation head and the training methods.

    Args:
        neck: Weighs the edges of a head that passes messages.
        object_loss: By default, cross-entropy.
        debiasers: By any names.
        refine_labels: Whether the head predicts the objects' classes anew in SGCls and SGDet.
            If not, it is built as for PredCls, and is given the detector's.
        max_test_pairs: In SGDet, score only so many pairs per image, by the product of their
            detection scores. It saves time and changes results; by default all are scored.
        top_k: Predictions are complete for metrics up to this K.
        fine_tune: Train only the head's last layers, and the frequency bias if that trains.

    Attributes:
        positives: How many annotated pairs this process has trained on.
    """

    positives: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        statistics: Statistics,
        task: str,
        detector: Cfg,
        features: Cfg,
        word_vectors: Cfg,
        relation_head: Cfg,
        pair_sampler: Cfg,
        relation_loss: Cfg,
        neck: Cfg | None = None,
        object_loss: Cfg | None = None,
        frequency_bias: Cfg | None = None,
        debiasers: dict[str, Cfg | None] | None = None,
        pseudo_labeller: Cfg | None = None,
        refine_labels: bool = True,
        max_test_pairs: int | None = None,
        top_k: int = 100,
        fine_tune: bool = False,
    ) -> None:
        super().__init__(vocabulary, statistics, task, detector)
        self.detector.requires_grad_(False).eval()
        self.register_buffer('positives', torch.tensor(0), persistent=False)
        self.max_test_pairs, self.top_k = max_test_pairs, top_k
        self.num_classes, self.num_predicates = len(vocabulary.classes), len(vocabulary.predicates)
        self.features: FeatureExtractor = build_part(
            features,
            channels=self.detector.channels,
            num_classes=self.num_classes,
            labels_given=task == 'predcls',
        )
        self.word_vectors: WordVectors = TASK_UTILS.build(word_vectors)
        self.spec = HeadSpec(
            self.num_classes,
            self.num_predicates,
            self.features.object_dim,
            self.features.pair_dim,
            self.word_vectors.dim,
            labels_given=task == 'predcls' or not refine_labels,
            boxes_given=task != 'sgdet',
            vocabulary=vocabulary,
            statistics=statistics,
        )
        if neck is not None and not accepts(relation_head, 'neck'):
            raise InputError(
                f'The neck {neck["type"]} weighs messages, but {relation_head["type"]} passes '
                'none. Set model.neck=None, or use a head such as BGNNHead.'
            )
        self.relation_head: RelationHead = build_part(
            relation_head, spec=self.spec, **({'neck': neck} if neck else {})
        )
        self.pair_sampler = TASK_UTILS.build(pair_sampler)
        self.relation_loss = build_part(relation_loss)
        self.object_loss = build_part(object_loss) or F.cross_entropy
        self.frequency_bias = build_part(frequency_bias, statistics=statistics)
        self._debiasers = nn.ModuleList(
            build_part(cfg, task=task) for cfg in (debiasers or {}).values() if cfg
        )
        for debiaser in self.debiasers:
            debiaser.attach(self.relation_head, self.spec)
        if fine_tune:
            self.features.requires_grad_(False)
            self.relation_head.requires_grad_(False)
            for layer in self.relation_head.last_layers():
                layer.requires_grad_()
        self.pseudo_labeller: PseudoLabeller | None = build_part(
            pseudo_labeller, statistics=statistics
        )
        use_fast_products(self)
        self._show_student()

    @property
    def encoder(self) -> nn.Module | None:
        """The part of the head that can be pretrained, if it has one."""
        encoder = getattr(self.relation_head, 'encoder', None)
        return encoder if isinstance(encoder, RelationEncoder) else None

    @property
    def debiasers(self) -> list[Debiaser]:
        return list(self._debiasers)  # type: ignore[arg-type]

    def init_weights(self, detector_loaded: bool = False) -> None:
        for part in self.children():
            if hasattr(part, 'init_weights') and not (part is self.detector and detector_loaded):
                part.init_weights()
        self.features.copy_from(self.detector)
        tables = [module for module in self.modules() if isinstance(module, WordTable)]
        vectors = cache(lambda names: self.word_vectors(getattr(self.vocabulary, names)))
        for table in tables:
            table.fill(vectors(table.names))

    def before_training(self, scan: Scan) -> None:
        self._show_student()

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        batch = self._with_targets(self.detect(batch))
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
        pair_labels = output.object_labels[pairs]
        for debiaser in self.debiasers:
            weights = debiaser.weigh(weights, labels, pseudo)
            logits = debiaser.adjust(logits, pair_labels)
            losses |= debiaser.learn(output, labels, pseudo)
        if output.label_losses is not None:
            losses |= output.label_losses(labels)
        if self.frequency_bias is not None:
            losses |= self.frequency_bias.losses(pair_labels, labels)
        losses['loss_relation'] = self.relation_loss(logits, labels, pseudo, weights)
        if output.object_logits is not None:
            assert batch.labels is not None
            losses['loss_object'] = self.object_loss(output.object_logits.float(), batch.labels)
        return losses

    def unlabelled_loss(self, batch: Batch) -> dict[str, Tensor]:
        """Only pseudo-labels teach here: no part sees a pair of these images as unrelated."""
        batch = replace(self.detect(batch), relations=None)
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
        batch = self.detect(batch)
        if max(batch.counts) < 2:
            return batch.images.new_zeros(0, 3)
        pairs = all_pairs(batch)
        pairs = pairs[~annotated_predicates(batch, pairs, self.num_predicates).any(1)]
        output = self._score(batch, self.features(batch), pairs, for_training=True)
        labels, pseudo = self._pseudo_labels(batch, pairs, output)
        return torch.column_stack([pairs, labels])[pseudo]

    def after_step(self) -> None:
        for debiaser in self.debiasers:
            debiaser.step()

    def predict(self, batch: Batch) -> list[SceneGraph]:
        """Return one graph per image. Given boxes keep their order."""
        batch, pairs, logits, labels, scores, _ = self.infer(batch)
        if not len(pairs):
            return object_graphs(batch, labels, scores)
        return rank_graphs(batch, labels, scores, pairs, logits, self.top_k)

    def infer(self, batch: Batch, for_training: bool = False, keep: bool = False) -> Inference:
        """Score every pair, with no more of the annotations than the task gives.

        Args:
            for_training: Leave out what only prediction adds to the logits.
            keep: Return the relation features too.
        """
        batch = self.detect(batch)
        # No part can use what it is never shown.
        given = batch.labels if self.task == 'predcls' else None
        batch = replace(batch, relations=None, truth=None, labels=given)
        pairs = all_pairs(batch)
        if not len(batch.boxes):
            logits = batch.boxes.new_zeros(0, with_background(self.num_predicates))
            return Inference(batch, pairs, logits, pairs[:, 0], logits[:, 0], logits)
        if self.max_test_pairs is not None and self.task == 'sgdet':
            pairs = pairs[most_confident(batch, pairs) < self.max_test_pairs]
        with self.precision():
            features = self.features(batch)
            output = self.score_pairs(batch, features, pairs, for_training, keep)
        labels, probs = output.object_labels, features.class_probs[:, :-1]
        if output.object_logits is not None:
            probs = foreground_probs(output.object_logits)
        if self.task == 'sgdet' and not self.spec.labels_given:
            labels = label_nms(batch, probs)
        logits, scores = output.predicate_logits, probs.gather(1, labels[:, None])[:, 0]
        return Inference(batch, pairs, logits, labels, scores, output.relation_features)

    def score_pairs(
        self,
        batch: Batch,
        features: Features,
        pairs: Tensor,
        for_training: bool = False,
        keep: bool = False,
    ) -> HeadOutput:
        """Run the head, and correct its logits for prediction. The options are :meth:`infer`'s."""
        score = partial(self._score, batch, features, pairs, for_training)
        output = score(keep)
        for debiaser in () if for_training else self.debiasers:
            output = replace(output, predicate_logits=debiaser.correct(output, score))
        return output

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
        if self.debiasers:
            dropped = torch.stack([debiaser.drop(truth) for debiaser in self.debiasers]).any(0)
            if batch.truth is None:
                return replace(batch, relations=relations[~dropped])
            predicates = relations[:, 2].where(~dropped, IGNORED)
            relations = torch.column_stack([relations[:, :2], predicates])
        if batch.truth is None:
            return batch
        batch = replace(batch, truth=replace(truth, relations=relations))
        return label_detections(batch, self.num_classes)

    def _score(
        self,
        batch: Batch,
        features: Features,
        pairs: Tensor,
        for_training: bool,
        keep: bool = False,
        head: Any = None,
    ) -> HeadOutput:
        if self.spec.labels_given and self.task != 'predcls':
            batch = replace(batch, labels=self._detected_labels(batch, features))
        keep = keep or any(debiaser.reads_features for debiaser in self.debiasers)
        head = head or self.relation_head
        with head.recording() if keep else nullcontext() as chunks:
            output = head(batch, features, pairs)
        if chunks is not None:
            output = replace(output, relation_features=torch.cat(chunks))
        bias = self.frequency_bias
        if bias is None or (for_training and not bias.in_training):
            return output
        return replace(
            output, predicate_logits=bias(output.predicate_logits, output.object_labels[pairs])
        )

    def _detected_labels(self, batch: Batch, features: Features) -> Tensor:
        """Return the detector's labels, but in training the true one where there is one."""
        probs = features.class_probs[:, :-1]
        if batch.labels is not None:
            real = batch.labels != background_label(self.num_classes)
            return batch.labels.where(real, probs.argmax(1))
        return label_nms(batch, probs) if self.task == 'sgdet' else probs.argmax(1)
