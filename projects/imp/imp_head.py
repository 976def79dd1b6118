"""Xu et al., "Scene Graph Generation by Iterative Message Passing" (CVPR 2017), in the form of
Scene-Graph-Benchmark.pytorch."""

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.features import Features
from mmsgg.models.ops.batch_norm import BatchNorm
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import sum_in_group
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from projects.common import ObjectFeature, labelled_output

# Both keep the GRUs from saturating in the first steps: the logit that background starts with, and
# the starting bias of the gates whose messages an object sums.
UNRELATED, NEARLY_SHUT = 4.0, -2.0


@MODELS.register_module()
class IMPHead(RelationHead):
    """A GRU for the objects and one for the pairs exchange gated messages, ``steps`` times."""

    offset: Tensor

    def __init__(
        self, spec: HeadSpec, steps: int = 3, hidden_dim: int = 512, position_dim: int = 128
    ) -> None:
        super().__init__()
        self.spec, self.steps, self.hidden_dim = spec, steps, hidden_dim
        self.objects = ObjectFeature(spec, position_dim)
        self.object_input, self.pair_input = (
            nn.Sequential(nn.Linear(width, hidden_dim), BatchNorm(hidden_dim))
            for width in (self.objects.dim, spec.pair_dim)
        )
        self.object_gru, self.pair_gru = (nn.GRUCell(hidden_dim, hidden_dim) for _ in range(2))
        # For the subject and for the object: a gate towards the pair, and one back from it.
        gates = [nn.Linear(2 * hidden_dim, 2) for _ in range(2)]
        for gate in gates:
            nn.init.constant_(gate.bias[1:], NEARLY_SHUT)
        self.gates = nn.ModuleList(gates)
        self.classify = spec.build_classifier(hidden_dim)
        self.register_buffer('offset', torch.tensor([0.0] * spec.num_predicates + [UNRELATED]))
        self.classify_objects = (
            None if spec.labels_given else nn.Linear(hidden_dim, with_background(spec.num_classes))
        )

    def floats_per_pair(self, pair_dim: int) -> int:
        return max(3 * pair_dim, 14 * self.hidden_dim)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        objects = self.object_gru(self.object_input(self.objects(batch, features)))
        relations = self.pair_gru(self.pair_input(features.of_pairs(pairs)).relu())
        for _ in range(self.steps):
            objects, relations = self.step(objects, relations, pairs)
        object_logits = self.classify_objects(objects) if self.classify_objects else None
        logits = self.classify(relations) + self.offset
        return labelled_output(batch, logits, object_logits, self.spec)

    def step(self, objects: Tensor, relations: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Update (n, H) object and (m, H) pair states. An object sums its pairs' messages."""
        to_objects, to_pairs = torch.zeros_like(objects), torch.zeros_like(relations)
        for gate, ends in zip(self.gates, pairs.unbind(1), strict=True):
            states = objects.index_select(0, ends)
            forth, back = gate(torch.cat([states, relations], dim=1)).sigmoid().chunk(2, dim=1)
            to_pairs = to_pairs + forth * states
            to_objects = to_objects + sum_in_group(ends, back * relations, len(objects))
        return self.object_gru(to_objects, objects), self.pair_gru(to_pairs, relations)
