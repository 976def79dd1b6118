"""The one path from a batch to losses or to ranked triplets."""

from dataclasses import replace
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS, TASK_UTILS
from mmsgg.structures import SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .background import foreground_probs, with_background
from .detectors import Detector
from .features import FeatureExtractor
from .layers import WordTable
from .pairs import all_pairs
from .pseudo_labellers import PseudoLabeller
from .ranking import rank_graphs
from .relation_heads import HeadOutput, HeadSpec, RelationHead
from .word_vectors import WordVectors

Cfg = dict[str, Any]


class _ToDevice(BaseDataPreprocessor):
    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Batch]:
        return {'batch': data['batch'].to(self.device)}


@MODELS.register_module()
class SceneGraphModel(BaseModel):
    """Joins a detector, a feature extractor, a relation head and a training method.

    Building one reads no file and downloads nothing; :meth:`init_weights` does.

    Args:
        vocabulary: Supplied by the runner, from the dataset or from a checkpoint.
        statistics: Likewise.
        task: 'predcls' (boxes and labels are given) or 'sgcls' (boxes are given).
        top_k: Predictions are complete for metrics up to this K.
    """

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
        frequency_bias: Cfg | None = None,
        pseudo_labeller: Cfg | None = None,
        top_k: int = 100,
    ) -> None:
        super().__init__(data_preprocessor=_ToDevice())
        self.vocabulary, self.statistics, self.top_k = vocabulary, statistics, top_k
        self.detector: Detector = MODELS.build(detector).requires_grad_(False).eval()
        if task not in self.detector.tasks:
            raise InputError(
                f'The detector {detector["type"]} cannot do the task {task}, only '
                f'{" and ".join(self.detector.tasks)}. Change --task or --detector.'
            )
        self.labels_given = task == 'predcls'
        self.num_predicates = len(vocabulary.predicates)
        shared: Cfg = dict(num_classes=len(vocabulary.classes), labels_given=self.labels_given)
        self.features: FeatureExtractor = _build(
            features, channels=self.detector.channels, **shared
        )
        self.word_vectors: WordVectors = TASK_UTILS.build(word_vectors)
        spec = HeadSpec(
            num_predicates=self.num_predicates,
            object_dim=self.features.object_dim,
            pair_dim=self.features.pair_dim,
            word_dim=self.word_vectors.dim,
            **shared,
        )
        self.relation_head: RelationHead = _build(relation_head, spec=spec)
        self.pair_sampler = TASK_UTILS.build(pair_sampler)
        self.relation_loss = _build(relation_loss)
        self.frequency_bias = _build(frequency_bias, statistics=statistics)
        self.pseudo_labeller: PseudoLabeller | None = _build(pseudo_labeller, statistics=statistics)

    def init_weights(self) -> None:
        """Load the detector's pretrained weights and the word vectors."""
        for part in self.children():
            if hasattr(part, 'init_weights'):
                part.init_weights()
        tables = [module for module in self.modules() if isinstance(module, WordTable)]
        if tables:
            vectors = self.word_vectors(self.vocabulary.classes)
            for table in tables:
                table.fill(vectors)

    def forward(self, batch: Batch, mode: str = 'predict') -> dict[str, Tensor] | list[SceneGraph]:
        return self.loss(batch) if mode == 'loss' else self.predict(batch)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        pairs, labels = self.pair_sampler(batch, self.num_predicates)
        output = self._score(batch, pairs)
        losses, logits = dict(output.losses), output.predicate_logits
        pseudo = torch.zeros_like(labels, dtype=torch.bool)
        if self.pseudo_labeller is not None:
            labels, pseudo = self.pseudo_labeller(batch, pairs, logits, labels)
        losses['loss_relation'] = self.relation_loss(logits, labels, pseudo)
        if output.object_logits is not None:
            assert batch.labels is not None
            losses['loss_object'] = F.cross_entropy(output.object_logits.float(), batch.labels)
        return losses

    def predict(self, batch: Batch) -> list[SceneGraph]:
        """Return one graph per image, over the batch's boxes in their given order."""
        # No part can use what it is never shown.
        batch = replace(batch, relations=None, labels=batch.labels if self.labels_given else None)
        pairs, scores = all_pairs(batch), torch.ones_like(batch.boxes[:, 0])
        if not len(batch.boxes):
            logits = scores.new_zeros(0, with_background(self.num_predicates))
            return rank_graphs(batch, scores.long(), scores, pairs, logits, self.top_k)
        output = self._score(batch, pairs)
        labels = output.object_labels
        if output.object_logits is not None:
            scores = foreground_probs(output.object_logits).gather(1, labels[:, None])[:, 0]
        return rank_graphs(batch, labels, scores, pairs, output.predicate_logits, self.top_k)

    def _score(self, batch: Batch, pairs: Tensor) -> HeadOutput:
        features = self.features(batch)
        output = self.relation_head(batch, features, pairs)
        logits = output.predicate_logits
        if self.frequency_bias is not None:
            logits = self.frequency_bias(logits, output.object_labels[pairs])
        return replace(output, predicate_logits=logits, losses=features.losses | output.losses)


def _build(cfg: Cfg | None, **supplied: Any) -> Any:
    return None if cfg is None else MODELS.build(cfg, default_args=supplied)
