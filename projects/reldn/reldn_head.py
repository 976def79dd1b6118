"""The network of Zhang et al., "Graphical Contrastive Losses for Scene Graph Parsing" (CVPR
2019)."""

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.features import Features
from mmsgg.models.features.geometry import MIN_SIDE, area, union
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.task_modules.pairs import in_chunks
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from projects.common import ObjectFeature

SPATIAL_CODE_DIM, SPATIAL_DIM, SLOPE = 28, 64, 0.1


def spatial_code(subjects: Tensor, objects: Tensor) -> Tensor:
    """From two (m, 4) unit boxes to (m, 28): their deltas to each other and their union; both."""
    whole = union(subjects, objects)
    deltas = [_delta(subjects, objects), _delta(subjects, whole), _delta(whole, objects)]
    return torch.column_stack([*deltas, subjects, area(subjects), objects, area(objects)])


def _delta(a: Tensor, b: Tensor) -> Tensor:
    size_a, size_b = ((box[:, 2:] - box[:, :2]).clamp(min=MIN_SIDE) for box in (a, b))
    shift = (b[:, :2] + b[:, 2:] - a[:, :2] - a[:, 2:]) / 2
    return torch.cat([shift / size_a, (size_b / size_a).log(), -shift / size_b], dim=1)


@MODELS.register_module()
class RelDNHead(RelationHead):
    """Adds up logits from the three RoI features together, from each end alone, and from the boxes.

    The paper's fifth term is the model's frequency bias.
    """

    def __init__(self, spec: HeadSpec, hidden_dim: int = 1024, position_dim: int = 128) -> None:
        super().__init__()
        if not spec.labels_given:
            raise InputError('RelDNHead cannot label objects. Set model.refine_labels=False.')
        wide, outputs = 3 * hidden_dim // 2, with_background(spec.num_predicates)
        self.objects, self.widths = ObjectFeature(spec, position_dim), [wide, outputs]
        # An end's part of the first layer and its own logits are computed per object, not per pair.
        self.ends = nn.ModuleList(nn.Linear(self.objects.dim, wide + outputs) for _ in range(2))
        self.unions = nn.Linear(spec.pair_dim, wide)
        self.visual = nn.Sequential(
            nn.LeakyReLU(SLOPE), nn.Linear(wide, hidden_dim), nn.LeakyReLU(SLOPE)
        )
        self.spatial = nn.Sequential(
            nn.Linear(SPATIAL_CODE_DIM, SPATIAL_DIM),
            nn.LeakyReLU(SLOPE),
            nn.Linear(SPATIAL_DIM, SPATIAL_DIM),
            nn.LeakyReLU(SLOPE),
            nn.Linear(SPATIAL_DIM, outputs),
        )
        self.classify = spec.build_classifier(hidden_dim)

    def floats_per_pair(self, pair_dim: int) -> int:
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        assert batch.labels is not None
        objects, logits = self.objects(batch, features), []
        as_subject, as_object = (role(objects) for role in self.ends)
        for chunk in in_chunks(pairs):
            ends = as_subject.index_select(0, chunk[:, 0]) + as_object.index_select(0, chunk[:, 1])
            joint, alone = ends.split(self.widths, dim=1)
            visual = self.classify(self.visual(joint + self.unions(features.of_pairs(chunk))))
            spatial = self.spatial(spatial_code(*batch.unit_boxes[chunk].unbind(1)))
            logits.append(visual + alone + spatial)
        return HeadOutput(torch.cat(logits), batch.labels)
