"""Zareian et al., "Bridging Knowledge Graphs to Generate Scene Graphs" (ECCV 2020), in the
normalised form of its released code."""

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.detections import decide_labels
from mmsgg.models.features import Features
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from projects.common import GatedUpdate, ObjectFeature, mean_in_group, mlp

from .concepts import Bridge, ConceptGraph


def _xavier_mlp(*widths: int) -> nn.Sequential:
    layers = mlp(*widths)
    for weight in layers.parameters():
        (nn.init.xavier_normal_ if weight.ndim == 2 else nn.init.zeros_)(weight)
    return layers


class NodeSet(nn.Module):
    """The layers of one kind of node, which receives messages in so many ``slots``."""

    def __init__(self, input_dim: int, width: int, slots: int) -> None:
        super().__init__()
        message_dim = width // 4
        self.start = nn.Linear(input_dim, width)
        self.send = _xavier_mlp(width, width // 2, message_dim).append(nn.ReLU())
        self.join = _xavier_mlp(slots * message_dim, slots * message_dim, width).append(nn.ReLU())
        self.update = GatedUpdate(width, width)

    def forward(self, states: Tensor, *slots: Tensor) -> Tensor:
        """Return the new (..., width) states, given the messages of all slots."""
        return self.update(self.join(torch.cat(slots, dim=-1)), states)


@MODELS.register_module()
class GBNetHead(RelationHead):
    """Bridges objects to class concepts and pairs to predicate concepts, anew after each step.

    A node's logits are its similarities to the concepts. Labels are refined in SGCls; in SGDet the
    detector's stand.

    Args:
        node_dim: By default a quarter of the pair features and at least 32. That gives the paper's
            1024 on its 4096.
    """

    def __init__(
        self, spec: HeadSpec, steps: int = 3, node_dim: int | None = None, position_dim: int = 128
    ) -> None:
        super().__init__()
        if steps < 2:
            raise InputError(f'GBNetHead needs 2 steps for labels to reach a pair, not {steps}.')
        width = node_dim or max(spec.pair_dim // 4, 32)
        self.spec, self.steps, self.node_dim = spec, steps, width
        self.concepts, self.object_feature = ConceptGraph(spec), ObjectFeature(spec, position_dim)
        self.objects = NodeSet(self.object_feature.dim, width, slots=3)
        self.pairs = NodeSet(spec.pair_dim, width, slots=3)
        self.classes = NodeSet(spec.word_dim, width, slots=6)
        self.predicates = NodeSet(spec.word_dim, width, slots=4)
        self.pair_query, self.predicate_key = (_xavier_mlp(width, width, width) for _ in range(2))
        self.refines = spec.boxes_given and not spec.labels_given
        if self.refines:
            self.object_query, self.class_key = (_xavier_mlp(width, width, width) for _ in range(2))

    def floats_per_pair(self, pair_dim: int) -> int:
        return max(3 * pair_dim, 10 * self.node_dim)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        count, pair_images = len(batch.counts), batch.images[pairs[:, 0]]
        objects = self.objects.start(self.object_feature(batch, features))
        relations = self.pairs.start(features.of_pairs(pairs))
        classes = self.classes.start(self.concepts.classes.weight).expand(count, -1, -1)
        predicates = self.predicates.start(self.concepts.predicates.weight).expand(count, -1, -1)
        into_classes, into_predicates = self.concepts.edges()
        class_probs, object_logits = features.class_probs, None
        probs = class_probs.new_zeros(len(pairs), with_background(self.spec.num_predicates))
        for step in range(1, self.steps + 1):
            class_bridge = Bridge(class_probs, batch.images, count)
            predicate_bridge = Bridge(probs, pair_images, count)
            from_objects, from_pairs = self.objects.send(objects), self.pairs.send(relations)
            from_concepts = [self.classes.send(classes), self.predicates.send(predicates)]
            relations = self.pairs(
                relations,
                *(from_objects.index_select(0, ends) for ends in pairs.T),
                predicate_bridge.to_nodes(from_concepts[1]),
            )
            predicates = self.predicates(
                predicates,
                *map(_along, into_predicates, from_concepts, strict=True),
                predicate_bridge.to_concepts(from_pairs),
            )
            logits = self.pair_logits(batch, pairs, relations, predicates)
            if step == self.steps and not self.refines:
                break
            probs = logits.float().softmax(1)
            objects = self.objects(
                objects,
                *(mean_in_group(ends, from_pairs, len(objects)) for ends in pairs.T),
                class_bridge.to_nodes(from_concepts[0]),
            )
            classes = self.classes(
                classes,
                *map(_along, into_classes, from_concepts, strict=True),
                class_bridge.to_concepts(from_objects),
            )
            if self.refines:
                scores = batch.pad(self.object_query(objects)) @ self.class_key(classes).mT
                object_logits = scores[batch.images, batch.slots]
                class_probs = object_logits.float().softmax(1)
        if object_logits is not None:
            return HeadOutput(logits, decide_labels(batch, object_logits, self.spec), object_logits)
        labels = batch.labels if self.spec.labels_given else class_probs[:, :-1].argmax(1)
        assert labels is not None
        return HeadOutput(logits, labels)

    def pair_logits(
        self, batch: Batch, pairs: Tensor, relations: Tensor, predicates: Tensor
    ) -> Tensor:
        """Score (m, W) pair states against their image's (B, P + 1, W) predicate states."""
        # A table of subjects by partners makes it one product, without a copy of keys per pair.
        n, most = len(batch.boxes), max(batch.counts)
        cells = pairs[:, 0] * most + batch.slots[pairs[:, 1]]
        queries = mean_in_group(cells, self.pair_query(relations), n * most).unflatten(0, (n, most))
        keys = self.predicate_key(predicates).index_select(0, batch.images)
        return (queries @ keys.mT).flatten(0, 1).index_select(0, cells)


def _along(edges: Tensor, messages: Tensor) -> Tensor:
    """Send (B, S, D) messages along (types, R, S) edges; return (B, R, types * D)."""
    return torch.einsum('trs,bsd->brtd', edges, messages).flatten(2)
