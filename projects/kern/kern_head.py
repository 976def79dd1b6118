"""Chen et al., "Knowledge-Embedded Routing Network for Scene Graph Generation" (CVPR 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.background import with_background
from mmsgg.models.features import Features
from mmsgg.models.layers.frequency_bias import triplet_counts
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import sum_in_group
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from projects.common import GatedUpdate, ObjectFeature, true_or_decided_labels

from .object_graph import ObjectGraph

# The values of all nodes in one chunk of pairs.
CHUNK_VALUES = 2**23


@MODELS.register_module()
class KERNHead(RelationHead):
    """Each pair is a graph: its two objects, and a node for every predicate and for background.

    The edge to a predicate weighs as much as it is frequent between the pair's classes.

    Args:
        node_dim: By default an eighth of the pair features and at least 32. That gives the paper's
            512 on its 4096.

    Attributes:
        prior: (C, C, P + 1) the probability of each predicate, given the two classes.
    """

    prior: Tensor

    def __init__(
        self, spec: HeadSpec, steps: int = 3, node_dim: int | None = None, position_dim: int = 128
    ) -> None:
        super().__init__()
        self.spec, self.steps, width = spec, steps, node_dim or max(spec.pair_dim // 8, 32)
        counts = F.pad(triplet_counts(spec.statistics), (0, 1), value=1)
        subjects, objects, overlaps = torch.tensor(spec.statistics.overlaps).unbind(1)
        counts[subjects, objects, -1] += overlaps
        self.register_buffer('prior', counts / counts.sum(2, keepdim=True), persistent=False)
        self.objects = ObjectFeature(spec, position_dim)
        self.object_graph = None
        if not spec.labels_given:
            self.object_graph = ObjectGraph(spec.num_classes, self.objects.dim, width, steps)
        self.object_input = nn.Linear(self.objects.dim, width)
        self.pair_input = nn.Linear(spec.pair_dim, width)
        self.update = GatedUpdate(width, width)
        self.output = nn.Linear(2 * width, width)
        self.classify = spec.build_classifier((2 + with_background(spec.num_predicates)) * width)

    def floats_per_pair(self, pair_dim: int) -> int:
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        objects = self.objects(batch, features)
        object_logits = self.object_graph(batch, objects) if self.object_graph else None
        labels = true_or_decided_labels(batch, object_logits, self.spec)
        objects, logits = self.object_input(objects), []
        for chunk in pairs.split(max(CHUNK_VALUES // self.relation_dim, 1)):
            nodes = self.route(
                objects.index_select(0, chunk.T.flatten()),
                self.pair_input(features.of_pairs(chunk)),
                self.prior[*labels[chunk].unbind(1)],
            )
            logits.append(self.classify(nodes.flatten(1)))
        return HeadOutput(torch.cat(logits), labels, object_logits)

    def route(self, ends: Tensor, unions: Tensor, prior: Tensor) -> Tensor:
        """Return the (m, P + 3, H) outputs of the subject's, the object's and the predicate nodes.

        The predicates without an edge all stay in one state, which is computed once for each pair.

        Args:
            ends: (2m, H) the first states of all subjects, and then of all objects.
            unions: (m, H) the first state of each pair's predicate nodes.
            prior: (m, P + 1) the weights of the edges.
        """
        m, (rows, predicates) = len(unions), prior.nonzero().unbind(1)
        weights, sizes = prior[rows, predicates, None], [m, m, m, len(rows)]
        states = first = torch.cat([ends, unions, unions.index_select(0, rows)])
        for _ in range(self.steps):
            subjects, objects, unlinked, linked = states.split(sizes)
            to_ends = sum_in_group(rows, weights * linked, m)
            to_linked = weights * (subjects + objects).index_select(0, rows)
            messages = torch.cat([to_ends, to_ends, torch.zeros_like(unlinked), to_linked])
            states = self.update(messages, states)
        outputs = self.output(torch.cat([states, first], dim=1)).relu()
        # Each node's row among the outputs.
        every = torch.arange(len(outputs), device=rows.device)
        nodes = every[: 3 * m].view(3, m).T
        nodes = torch.cat([nodes[:, :2], nodes[:, 2:].expand_as(prior)], dim=1)
        nodes[rows, 2 + predicates] = every[3 * m :]
        return outputs.index_select(0, nodes.flatten()).unflatten(0, nodes.shape)
