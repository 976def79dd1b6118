"""Which of a batch's scored pairs a user is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from mmsgg.evaluation.matching import best_triplets
from mmsgg.models import OpenVocabModel, SceneGraphModel
from mmsgg.models.background import foreground_probs
from mmsgg.models.predictor import Inference
from mmsgg.models.task_modules.pairs import find_pairs
from mmsgg.models.task_modules.ranking import object_graphs, rank_graphs
from mmsgg.structures import Sample, SceneGraph

from .merging import Merger
from .naming import wanted

RAW_K = 100
# By default, a weaker detection is left out even if a likely relation would lift it.
MIN_OBJECT_SCORE = 0.04
# A predicate of the model's own is taken for one that was asked for from this cosine on.
SAME_PREDICATE = 0.75


class Choice(NamedTuple):
    """The arguments of ``SceneGraphInferencer`` that decide what a record holds."""

    top_k: int = 20
    threshold: float | None = None
    features: bool = False
    raw: bool = False
    classes: tuple[str, ...] = ()
    predicates: tuple[str, ...] = ()


class Selector:
    """Applies one :class:`Choice` to the outputs of one model."""

    def __init__(self, model: SceneGraphModel, choice: Choice) -> None:
        self.model, self.choice, names = model, choice, model.vocabulary
        self.classes = wanted(choice.classes, names.classes, 'class')
        self.predicates = wanted(choice.predicates, names.predicates, 'predicate')
        self.merger: Merger | None = None
        if isinstance(model, OpenVocabModel) and not choice.raw:
            classes, predicates = (
                one.numpy(force=True) for one in model.relation_head.name_vectors()
            )
            self.merger = Merger.of(names, classes)
            # (P, P): the probability of "riding" counts for "ride", if only that was asked for.
            cosines = predicates @ predicates.T / predicates.shape[1] * self.predicates
            self.shares = (cosines == cosines.max(1, keepdims=True)) & (cosines >= SAME_PREDICATE)

    def __call__(
        self, found: Inference, samples: Sequence[Sample]
    ) -> Iterator[tuple[SceneGraph, dict[str, Any]]]:
        """Yield each image's graph, in the pixels of its sample, and its record's other fields."""
        batch, detects = found.batch, self.model.task == 'sgdet'
        scores = found.scores * found.scores.new_tensor(self.classes)[found.labels]
        if not detects:
            scores = scores * scores.new_tensor(np.concatenate([s.graph.scores for s in samples]))
        found = found._replace(scores=scores)
        graphs = self._ranked(found) if self.merger is None else self._merged(found, self.merger)
        for row, (sample, graph) in enumerate(zip(samples, graphs, strict=True)):
            extra = {}
            if self.choice.features and found.features is not None:
                ends = found.pairs.new_tensor(graph.relations[:, :2]) + batch.starts[row]
                extra['features'] = found.features[find_pairs(batch, found.pairs, ends)].tolist()
            if not detects:
                yield replace(graph, boxes=sample.graph.boxes), extra
                continue
            scale = np.divide(
                sample.size * 2, batch.image_sizes[row].tolist() * 2, dtype=np.float32
            )
            graph = replace(graph, boxes=graph.boxes * scale)
            yield graph if self.choice.raw else _without_bystanders(graph), extra

    def _ranked(self, found: Inference) -> Iterator[SceneGraph]:
        batch, pairs, logits, labels, scores, _ = found
        top_k, threshold = self.choice.top_k, self.choice.threshold or 0
        if not self.predicates.all():  # the others' probability goes to background
            hidden = torch.from_numpy(np.append(~self.predicates, True)).to(logits.device)
            rest = logits[:, hidden].logsumexp(1, keepdim=True)
            logits = torch.cat([logits.masked_fill(hidden, -torch.inf)[:, :-1], rest], dim=1)
        # Repeats are dropped later, so more than top_k must be at hand.
        count = RAW_K if self.choice.raw else min(5 * top_k, len(pairs) + 1)
        for graph in rank_graphs(batch, labels, scores, pairs, logits, count):
            if not self.choice.raw:
                graph = best_triplets(graph, top_k, threshold, self.model.task == 'sgdet')
            asked = self.predicates[graph.relations[:, 2]] & self.classes[
                graph.labels[graph.relations[:, :2]]
            ].all(1)
            yield _with_relations(graph, asked)

    def _merged(self, found: Inference, merger: Merger) -> Iterator[SceneGraph]:
        model, batch = self.model, found.batch
        assert isinstance(model, OpenVocabModel)
        pairs, probs = (
            found.pairs.numpy(force=True),
            foreground_probs(found.logits).numpy(force=True),
        )
        probs = probs if self.predicates.all() else probs @ self.shares
        starts = np.cumsum([0, *batch.counts])
        cuts = np.searchsorted(pairs[:, 0], starts)
        threshold = model.threshold if self.choice.threshold is None else self.choice.threshold
        for row, objects in enumerate(object_graphs(batch, found.labels, found.scores)):
            own = slice(*cuts[row : row + 2])
            if model.task == 'sgdet':
                sure = objects.scores >= (MIN_OBJECT_SCORE if self.choice.threshold is None else 0)
                objects = replace(objects, scores=objects.scores * sure * merger.distinct(objects))
            graph = merger.graph(
                objects,
                pairs[own] - starts[row],
                probs[own],
                self.choice.top_k,
                model.task == 'sgdet',
            )
            graph = replace(graph, relation_scores=model.calibrated(graph.relation_scores))
            yield _with_relations(graph, graph.relation_scores >= threshold)


def _with_relations(graph: SceneGraph, keep: np.ndarray) -> SceneGraph:
    return replace(
        graph, relations=graph.relations[keep], relation_scores=graph.relation_scores[keep]
    )


def _without_bystanders(graph: SceneGraph) -> SceneGraph:
    used, ends = np.unique(graph.relations[:, :2], return_inverse=True)
    objects = {name: getattr(graph, name)[used] for name in ('boxes', 'labels', 'scores')}
    relations = np.column_stack([ends.reshape(-1, 2), graph.relations[:, 2]])
    return replace(graph, relations=relations, **objects)
