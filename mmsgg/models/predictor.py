"""The one path from a batch to logits, and on to ranked triplets."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mmsgg.registry import TASK_UTILS
from mmsgg.structures import SceneGraph
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import background_label, foreground_probs, with_background
from .base import BaseSceneGraphModel
from .builder import Cfg, accepts, build_part
from .classifiers import Classifier
from .debiasers import DataDebiaser, Debiaser, LossDebiaser, PredictionDebiaser, ScoredPairs
from .detections import label_nms
from .features import FeatureExtractor, Features
from .layers import WordTable
from .layers.relation_encoder import RelationEncoder
from .ops.linear import use_fast_linear
from .relation_heads import HeadOutput, HeadSpec, RelationHead
from .task_modules.pairs import all_pairs, most_confident
from .task_modules.ranking import object_graphs, rank_given_pairs, rank_graphs
from .word_vectors import WordVectors

# What the libraries, the weights and one chunk of pairs take, besides the tensors of all pairs.
BASE_MEMORY_GB = 1.5
# A batch of more pairs than this would only take more memory.
MAX_BATCH_PAIRS = 2**20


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


class Predictor(BaseSceneGraphModel):
    """Joins a detector, a feature extractor, a relation head and its debiasers.

    Args:
        neck: Weighs the edges of a head that passes messages.
        classifier: The head's last layer; by default a linear one.
        debiasers: By any names.
        refine_labels: Whether the head predicts the objects' classes anew in SGCls and SGDet.
            If not, it is built as for PredCls, and is given the detector's.
        max_test_pairs: In SGDet, score only so many pairs per image, by the product of their
            detection scores. It saves time and changes results; by default all are scored.
        top_k: Predictions are complete for metrics up to this K.
        memory_gb: What prediction may take. Crowded images go in smaller batches, and one that
            does not fit alone is refused.
    """

    def __init__(
        self,
        features: Cfg,
        word_vectors: Cfg,
        relation_head: Cfg,
        neck: Cfg | None = None,
        classifier: Cfg | None = None,
        frequency_bias: Cfg | None = None,
        debiasers: dict[str, Cfg | None] | None = None,
        refine_labels: bool = True,
        max_test_pairs: int | None = None,
        top_k: int = 100,
        memory_gb: float = 4,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        vocabulary, statistics, task = self.vocabulary, self.statistics, self.task
        if self.detector.frozen:
            self.detector.requires_grad_(False)
        self.max_test_pairs, self.top_k, self.memory_gb = max_test_pairs, top_k, memory_gb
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
            classifier=classifier,
            word_vectors=self.word_vectors,
        )
        if neck is not None and not accepts(relation_head, 'neck'):
            raise InputError(
                f'The neck {neck["type"]} weighs messages, but {relation_head["type"]} passes '
                'none. Set model.neck=None, or use a head such as BGNNHead.'
            )
        self.relation_head: RelationHead = build_part(
            relation_head, spec=self.spec, **({'neck': neck} if neck else {})
        )
        if classifier and not any(
            isinstance(one, Classifier) for one in self.relation_head.modules()
        ):
            raise InputError(
                f'{relation_head["type"]} has a classifier of its own. Set model.classifier=None, '
                'or build its last layer with spec.build_classifier().'
            )
        self.frequency_bias = build_part(frequency_bias, statistics=statistics)
        self._debiasers = nn.ModuleList(
            build_part(cfg, task=task) for cfg in (debiasers or {}).values() if cfg
        )
        for debiaser in self.debiasers:
            if not isinstance(debiaser, DataDebiaser | LossDebiaser | PredictionDebiaser):
                raise InputError(
                    f'{type(debiaser).__name__} would never be called. A debiaser must subclass '
                    'DataDebiaser, LossDebiaser or PredictionDebiaser.'
                )
            debiaser.attach(self.relation_head, self.spec)
        use_fast_linear(self)

    @property
    def encoder(self) -> nn.Module | None:
        """The part of the head that can be pretrained, if it has one."""
        encoder = getattr(self.relation_head, 'encoder', None)
        return encoder if isinstance(encoder, RelationEncoder) else None

    @property
    def debiasers(self) -> list[Debiaser]:
        """All debiasers, in the order of the config."""
        return list(self._debiasers)  # type: ignore[arg-type]

    def debiasers_of[T](self, kind: type[T]) -> list[T]:
        """Return the debiasers that have one job, such as :class:`LossDebiaser`."""
        return [debiaser for debiaser in self._debiasers if isinstance(debiaser, kind)]

    def init_parts(self, detector_loaded: bool) -> None:
        """Load the detector's pretrained weights and the word vectors."""
        for part in self.children():
            if hasattr(part, 'init_weights') and not (part is self.detector and detector_loaded):
                part.init_weights()
        self.features.copy_from(self.detector)
        tables = [module for module in self.modules() if isinstance(module, WordTable)]
        vectors = cache(lambda names: self.word_vectors(getattr(self.vocabulary, names)))
        for table in tables:
            table.fill(vectors(table.names))

    def max_batch_pairs(self, keep: bool = False) -> int:
        """Return how many pairs fit in ``memory_gb``, with their features if ``keep``."""
        return min(self._pairs_in_memory(keep), MAX_BATCH_PAIRS)

    def _pairs_in_memory(self, keep: bool) -> int:
        head, logits = self.relation_head, with_background(self.num_predicates)
        keep = keep or any(debiaser.reads_features for debiaser in self.debiasers)
        # The logits exist up to three times over, and once more for each debiaser.
        floats = head.floats_per_pair(self.spec.pair_dim) + (3 + len(self.debiasers)) * logits
        floats += 2 * head.relation_dim if keep else 0
        return int(max(self.memory_gb - BASE_MEMORY_GB, 0.1) * 1e9 / (4 * floats + 100))

    def check_memory(
        self, counts: Sequence[int] | np.ndarray, name: Callable[[int], str], keep: bool = False
    ) -> None:
        """Refuse an image whose pairs exceed ``memory_gb`` or the head's own limit."""
        if not len(counts):
            return
        row, head = int(np.argmax(counts)), self.relation_head
        fault = f'{name(row)} has {counts[row]:,} boxes, but {type(head).__name__} takes at most'
        remedy = 'Use a head such as the lite one, or fewer boxes'
        if head.max_boxes is not None and counts[row] > head.max_boxes:
            raise InputError(f'{fault} {head.max_boxes:,}. {remedy}.')
        if counts[row] > (limit := math.isqrt(self._pairs_in_memory(keep))):
            raise InputError(
                f'{fault} {limit:,} within {self.memory_gb} GB. {remedy}, or raise model.memory_gb.'
            )

    def forward_by_batch(self, batch: Batch) -> tuple[Tensor, ...]:
        """Return all (m, 2) pairs and their (m, P + 1) logits."""
        return (scored := self.infer(batch)).pairs, scored.logits

    def predict_by_batch(self, batch: Batch) -> list[SceneGraph]:
        """Return one graph per image. Given boxes keep their order.

        In PredCls, the scores of the annotated pairs are also kept apart, as ``given_pairs``.
        """
        annotated = batch.relations if self.task == 'predcls' else None
        batch, pairs, logits, labels, scores, _ = self.infer(batch)
        if not len(pairs):
            return object_graphs(batch, labels, scores)
        graphs = rank_graphs(batch, labels, scores, pairs, logits, self.top_k)
        if annotated is None or not len(annotated):
            return graphs
        given = rank_given_pairs(batch, labels, pairs, logits, annotated[:, :2], self.top_k)
        return [replace(graph, given_pairs=own) for graph, own in zip(graphs, given, strict=True)]

    def infer(self, batch: Batch, for_training: bool = False, keep: bool = False) -> Inference:
        """Score every pair, with no more of the annotations than the task gives.

        Args:
            for_training: Leave out what only prediction adds to the logits.
            keep: Return the relation features too.
        """
        batch = self.extract_feat(batch)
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
        for debiaser in () if for_training else self.debiasers_of(PredictionDebiaser):
            logits = debiaser.correct(ScoredPairs(batch, pairs, output), score)
            output = replace(output, predicate_logits=logits)
        return output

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
