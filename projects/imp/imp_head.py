"""Xu et al., "Scene Graph Generation by Iterative Message Passing" (CVPR 2017), in the form of
Scene-Graph-Benchmark.pytorch."""

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.features import Features
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import sum_in_group
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from projects.common import ObjectFeature, labelled_output


@MODELS.register_module()
class IMPHead(RelationHead):
    """A GRU for the objects and one for the pairs exchange gated messages, ``steps`` times."""

    def __init__(
        self, spec: HeadSpec, steps: int = 3, hidden_dim: int = 512, position_dim: int = 128
    ) -> None:
        super().__init__()
        self.spec, self.steps, self.hidden_dim = spec, steps, hidden_dim
        self.objects = ObjectFeature(spec, position_dim)
        self.object_input = nn.Linear(self.objects.dim, hidden_dim)
        self.pair_input = nn.Linear(spec.pair_dim, hidden_dim)
        self.object_gru, self.pair_gru = (nn.GRUCell(hidden_dim, hidden_dim) for _ in range(2))
        # For the subject and for the object: a gate towards the pair, and one back from it.
        self.gates = nn.ModuleList(nn.Linear(2 * hidden_dim, 2) for _ in range(2))
        self.classify = spec.build_classifier(hidden_dim)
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
        return labelled_output(batch, self.classify(relations), object_logits, self.spec)

    def step(self, objects: Tensor, relations: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Update (n, H) object and (m, H) pair states. An object sums its pairs' messages."""
        to_objects, to_pairs = torch.zeros_like(objects), torch.zeros_like(relations)
        for gate, ends in zip(self.gates, pairs.unbind(1), strict=True):
            states = objects.index_select(0, ends)
            forth, back = gate(torch.cat([states, relations], dim=1)).sigmoid().chunk(2, dim=1)
            to_pairs = to_pairs + forth * states
            to_objects = to_objects + sum_in_group(ends, back * relations, len(objects))
        return self.object_gru(to_objects, objects), self.pair_gru(to_pairs, relations)
