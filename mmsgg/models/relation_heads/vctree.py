"""Tang et al., "Learning to Compose Dynamic Tree Structures for Visual Contexts" (CVPR 2019), in
the form of Scene-Graph-Benchmark.pytorch and ST-SGG, which has no reinforcement stage."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..features import Features
from ..features.geometry import BOX_CODE_DIM, area, box_code, intersection, iou
from ..layers import HighwayLSTMCell, Trees
from ..layers.frequency_bias import log_frequencies
from ..ops.batch_norm import BatchNorm
from ..spec import HeadSpec
from .base import HeadOutput
from .context import ContextHead


class TreeEncoder(nn.Module):
    """An LSTM from the leaves up and one from the root down, each of half the width."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.up = HighwayLSTMCell(hidden_dim // 2, sources=2)
        self.down = HighwayLSTMCell(hidden_dim - hidden_dim // 2)
        self.project = nn.Linear(input_dim, self.up.input_width + self.down.input_width)

    def forward(self, trees: Trees, packed: Tensor) -> Tensor:
        """Map (n, input_dim) inputs to (n, hidden_dim) contexts, both in packed order."""
        rising, falling = self.project(packed).split(self.up.input_width, dim=1)
        ups, state = [], packed.new_zeros(0, self.up.hidden_dim)
        memory = state
        for step, inputs in reversed(list(enumerate(rising.split(trees.steps)))):
            state, memory = self.up(
                inputs, *(trees.from_children(step, x) for x in (state, memory))
            )
            ups.append(state)
        downs, state = [], packed.new_zeros(trees.steps[0], self.down.hidden_dim)
        memory = state
        for step, inputs in enumerate(falling.split(trees.steps)):
            state, memory = self.down(
                inputs, *(trees.from_parents(step, x) for x in (state, memory))
            )
            downs.append(state)
        return torch.cat([torch.cat(ups[::-1]), torch.cat(downs)], dim=1)


class LinkScorer(nn.Module):
    """How strongly two objects belong together: a learned gate times a prior on their classes.

    Args:
        width: That of each of an object's four codes: feature, word vector, box and overlaps.
    """

    def __init__(self, spec: HeadSpec, hidden_dim: int, width: int) -> None:
        super().__init__()
        self.appearance = nn.Linear(spec.object_dim + spec.word_dim, 2 * width)
        self.position, self.overlap = (
            nn.Sequential(nn.Linear(inputs, width), BatchNorm(width), nn.ReLU())
            for inputs in (BOX_CODE_DIM, 6)
        )
        self.roles = nn.Sequential(
            nn.Linear(4 * width, hidden_dim),
            nn.ReLU(),
            nn.Linear(hidden_dim, 2 * hidden_dim),
            nn.ReLU(),
        )
        self.gate = nn.Linear(3 * hidden_dim + 1, 1)
        # A background detection has no relations: all of its probability is on background.
        unrelated = spec.num_predicates * math.log(1e-3) + math.log(1 + 1e-3)
        prior = F.pad(log_frequencies(spec.statistics).sum(2), (0, 1, 0, 1), value=unrelated)
        self.prior = nn.Parameter(prior + prior.T)

    def geometry(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each object's (n, 9) box code and its (n, 6) overlap statistics."""
        return box_code(batch.inclusive_boxes), overlap_statistics(batch)

    def forward(self, batch: Batch, features: Features, words: Tensor) -> Tensor:
        """Return the padded (B, N, N) link logits between the objects of each image."""
        boxes, overlaps = self.geometry(batch)
        codes = [
            self.appearance(torch.cat([features.objects, words], dim=1).detach()),
            self.position(boxes),
            self.overlap(overlaps),
        ]
        roles = self.roles(torch.cat(codes, dim=1))
        # The prior is in the hundreds, and its differences decide the tree.
        with torch.autocast(roles.device.type, enabled=False):
            f, g = batch.pad(roles.float()).chunk(2, dim=2)
            probs = batch.pad(features.class_probs)
            prior = probs @ self.prior @ probs.mT
            of_both, of_f, of_g, of_prior = self.gate.weight[0].split(f.size(2))
            gate = (g * of_both + of_f) @ f.mT + (g @ of_g)[..., None] + of_prior * prior
            return (gate + self.gate.bias).sigmoid() * prior


def overlap_statistics(batch: Batch) -> Tensor:
    """Return (n, 6) features of how each box overlaps its image's boxes, itself included.

    They are the number of overlapping boxes, the summed intersection and IoU, the means of those
    two, and the box's area. Areas are fractions of the image.
    """
    own, others = batch.inclusive_boxes[:, None], batch.pad(batch.inclusive_boxes)[batch.images]
    shared = area(intersection(own, others))
    met = (shared > 0).sum(1, keepdim=True)
    sums = torch.stack([shared.sum(1), iou(own, others).sum(1)], dim=1)
    return torch.cat([met, sums, sums / met.clamp(min=1), area(own)], dim=1)


def link_loss(batch: Batch, links: Tensor) -> Tensor:
    """Binary cross-entropy against "related either way", averaged per image, then over images."""
    assert batch.relations is not None
    ends = batch.relations[:, :2]
    related = torch.zeros_like(links)
    related[batch.images[ends[:, 0]], *batch.slots[ends].unbind(1)] = 1
    real = batch.pad(torch.ones_like(batch.boxes[:, 0]))
    shares = real / real.sum(1, keepdim=True).clamp(min=1)
    losses = F.binary_cross_entropy_with_logits(
        links, related.maximum(related.mT), reduction='none'
    )
    return (losses * shares[:, None] * shares[..., None]).sum() / len(links)


@MODELS.register_module()
class VCTreeHead(ContextHead):
    """Reads each image's objects along a tree that it grows from learned link scores."""

    encoder = TreeEncoder

    def add_layers(self, hidden_dim: int) -> None:
        """Create the link scorer, and put a ReLU on the subject and object contexts."""
        self.role_activation = nn.ReLU()
        self.links = LinkScorer(self.spec, hidden_dim, hidden_dim // 4)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Build each image's tree and score the pairs along it; training adds ``loss_links``."""
        links = self.links(batch, features, features.class_probs @ self.object_input.words.weight)
        output = self.read(batch, features, pairs, Trees(batch, links), teacher_forcing=False)
        if batch.relations is None:
            return output
        return replace(output, losses={'loss_links': link_loss(batch, links)})
