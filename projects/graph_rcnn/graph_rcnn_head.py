"""Yang et al., "Graph R-CNN for Scene Graph Generation" (ECCV 2018), in the form of its released
code."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.background import background_label, with_background
from mmsgg.models.features import Features
from mmsgg.models.features.geometry import area
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import rank_in_group, sum_in_group
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from projects.common import ObjectFeature, labelled_output, mean_in_group, mlp

PROPOSAL_DIM = 64
# The logit of every predicate of a pruned pair, against 0 for background.
PRUNED = -30.0


class RelationProposal(nn.Module):
    """Scores how likely a pair is related, from its two class distributions and its two boxes."""

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.classes, self.boxes = (
            nn.ModuleList(mlp(width, PROPOSAL_DIM, PROPOSAL_DIM) for _ in range(2))
            for width in (with_background(num_classes), 6)
        )

    def forward(self, batch: Batch, class_probs: Tensor, pairs: Tensor) -> Tensor:
        """Return (m,) logits, given (n, C + 1) class probabilities."""
        width, height = (batch.boxes[:, 2:] - batch.boxes[:, :2]).unbind(1)
        boxes = torch.column_stack([batch.unit_boxes, area(batch.unit_boxes), height / (width + 1)])
        subjects, objects = (
            torch.cat([by_class(class_probs), by_box(boxes)], dim=1).index_select(0, ends)
            for by_class, by_box, ends in zip(self.classes, self.boxes, pairs.T, strict=True)
        )
        return (subjects * objects).float().sum(1)


class GraphConvolution(nn.Module):
    """Residual steps along five routes: among objects, and between a pair and each of its ends."""

    def __init__(self, object_dim: int, pair_dim: int, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.among_objects = _route(object_dim, object_dim)
        self.to_ends = nn.ModuleList(_route(pair_dim, object_dim) for _ in range(2))
        self.from_ends = nn.ModuleList(_route(object_dim, pair_dim) for _ in range(2))

    def forward(
        self, batch: Batch, objects: Tensor, relations: Tensor, pairs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return new (n, object_dim) and (m, pair_dim) states."""
        images, count = batch.images, len(batch.counts)
        others = (sum_in_group(images, torch.ones_like(images), count) - 1)[images, None]
        for _ in range(self.steps):
            sent = self.among_objects(objects)
            totals = sum_in_group(images, sent, count).index_select(0, images)
            to_objects, to_pairs = (totals - sent) / others.clamp(min=1), torch.zeros(())
            for to_end, from_end, ends in zip(self.to_ends, self.from_ends, pairs.T, strict=True):
                to_objects = to_objects + mean_in_group(ends, to_end(relations), len(objects))
                to_pairs = to_pairs + from_end(objects).index_select(0, ends)
            objects, relations = objects + to_objects / 3, relations + to_pairs / 2
        return objects, relations


def _route(input_dim: int, output_dim: int) -> nn.Module:
    layer = nn.Linear(input_dim, output_dim)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


@MODELS.register_module()
class GraphRCNNHead(RelationHead):
    """Prunes the pairs, then convolves over the graph: first its features, and then its logits.

    Args:
        proposals: The pairs of an image that are kept, in training too. The rest are background.
    """

    def __init__(
        self,
        spec: HeadSpec,
        proposals: int = 256,
        steps: int = 2,
        hidden_dim: int = 1024,
        position_dim: int = 128,
    ) -> None:
        super().__init__()
        self.spec, self.proposals, self.hidden_dim = spec, proposals, hidden_dim
        classes, predicates = map(with_background, (spec.num_classes, spec.num_predicates))
        self.propose = RelationProposal(spec.num_classes)
        self.objects = ObjectFeature(spec, position_dim)
        self.object_input = mlp(self.objects.dim, hidden_dim, hidden_dim)
        self.pair_input = mlp(spec.pair_dim, hidden_dim, hidden_dim)
        self.on_features = GraphConvolution(hidden_dim, hidden_dim, steps)
        self.classify = spec.build_classifier(hidden_dim)
        self.classify_objects = nn.Linear(hidden_dim, classes)
        self.on_logits = GraphConvolution(classes, predicates, steps)

    def floats_per_pair(self, pair_dim: int) -> int:
        return max(6 * PROPOSAL_DIM, self.hidden_dim)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        relatedness = self.propose(batch, features.class_probs, pairs)
        kept = rank_in_group(batch.images[pairs[:, 0]], relatedness.detach()) < self.proposals
        rows = kept.nonzero()[:, 0]
        edges = pairs[rows]
        objects = self.object_input(self.objects(batch, features))
        relations = self.pair_input(features.of_pairs(edges))
        objects, relations = self.on_features(batch, objects, relations, edges)
        # The model records the classifier's input, and expects a row for every pair.
        every = relations.new_zeros(len(pairs), self.hidden_dim).index_copy(0, rows, relations)
        object_logits, logits = self.on_logits(
            batch, self.classify_objects(objects), self.classify(every).index_select(0, rows), edges
        )
        pruned = F.pad(logits.new_full((len(pairs), self.spec.num_predicates), PRUNED), (0, 1))
        output = labelled_output(
            batch,
            pruned.index_copy(0, rows, logits),
            None if self.spec.labels_given else object_logits,
            self.spec,
        )
        return replace(output, open_pairs=kept, label_losses=partial(self._loss, relatedness))

    def _loss(self, relatedness: Tensor, labels: Tensor) -> dict[str, Tensor]:
        related = (labels != background_label(self.spec.num_predicates)).float()
        loss = F.binary_cross_entropy_with_logits(relatedness, related, reduction='sum')
        return {'loss_proposal': loss / max(len(labels), 1)}
