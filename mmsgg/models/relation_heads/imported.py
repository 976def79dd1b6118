"""Heads with the oddities of the reference code on which its published weights depend.

They are for the checkpoints of Scene-Graph-Benchmark.pytorch and torch-ST-SGG (docs/importing.md).
A new model is better trained with the head that each derives from.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..background import foreground_probs, with_background
from ..detections import label_nms
from ..features import Features
from ..features.geometry import area, intersection, union
from ..layers import Chains
from ..layers.causal import CausalBranches, Cause
from ..layers.frequency_bias import log_frequencies
from ..layers.graph_input import GraphInput
from ..losses import mean_cross_entropy
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import HeadOutput
from .bgnn import BGNNHead
from .motif import ChainEncoder, MotifHead
from .vctree import LinkScorer, VCTreeHead

CODE_DIM = 32
# The pair code divides pixels by the image's longer side, but by no less than this.
MIN_IMAGE_SIDE = 100
# VCTree's overlap statistics measure areas in this many pixels.
UNIT_AREA = 1024**2
# The width of VCTree's codes for link scores, whatever its hidden width.
LINK_CODE_DIM = 128
# The logit that stands for a probability of exactly 0.
NO_LINK = -1e4


def input_sizes(batch: Batch) -> Tensor:
    """Return (B, 2) the width and height in pixels of each image as the detector saw it."""
    return batch.features.get('input_size', batch.image_sizes)


def reference_pair_code(batch: Batch, pairs: Tensor) -> Tensor:
    """Return (m, 32): corners, centre and size of subject, object, union and intersection.

    The unit is the image's longer side. A size counts one pixel more than x2 - x1; for the union
    and the intersection, the reference adds that 1 after it has changed the unit. Boxes that are
    apart have zeros for their intersection.
    """

    def described(boxes: Tensor, margin: Tensor | int) -> Tensor:
        size = boxes[:, 2:] - boxes[:, :2] + margin
        return torch.cat([boxes, boxes[:, :2] + size / 2, size], dim=1)

    sizes = input_sizes(batch)[batch.images]
    pixel = 1 / sizes.amax(1, keepdim=True).clamp(min=MIN_IMAGE_SIDE)
    subjects, objects = described(batch.unit_boxes * sizes.repeat(1, 2) * pixel, pixel)[pairs.T]
    common = intersection(*(ends := (subjects[:, :4], objects[:, :4])))
    meet = (common[:, 2:] >= common[:, :2]).all(1, keepdim=True)
    return torch.cat(
        [subjects, objects, described(union(*ends), 1), described(common, 1) * meet], 1
    )


class _CausalEncoder(ChainEncoder):
    """An edge context whose input, but for the object context at its end, passes ``cause``."""

    def __init__(self, cause: Cause, hidden_dim: int) -> None:
        super().__init__(cause.mean.size(1) + hidden_dim, hidden_dim)
        self.cause = cause

    def forward(self, chains: Chains, packed: Tensor) -> Tensor:
        own, context = packed.tensor_split([-self.output.out_features], dim=1)
        return super().forward(chains, torch.cat([self.cause(own), context], dim=1))


@MODELS.register_module()
class ImportedCausalHead(MotifHead):
    """``CausalAnalysisPredictor`` with Motif's context and sum fusion.

    It is ``MotifHead(causal=True)`` on :func:`reference_pair_code`, and so takes TDE.
    """

    def add_layers(self, hidden_dim: int) -> None:
        """Create the branches of TDE's readout."""
        spec = self.spec
        if self.causal is not None:
            raise InputError(
                "ImportedCausalHead has TDE's readout already. In place of the preset for TDE, set "
                'model.debiasers.tde.type=TDE.'
            )
        own, outputs = spec.word_dim + spec.object_dim, with_background(spec.num_predicates)
        branches = CausalBranches(
            own, hidden_dim, self.join.out_features, spec.pair_dim, outputs, CODE_DIM
        )
        self.geometry, self.visual = branches.geometry, branches.visual
        self.edge_context = _CausalEncoder(branches.objects, hidden_dim)
        # The geometry is never negative, so the ReLU on the joined context may follow the product.
        self.reduce, self.classify = nn.Identity(), nn.Sequential(nn.ReLU(), self.classify)

    def floats_per_pair(self, pair_dim: int) -> int:
        """Count the logits of both branches, in chunks and joined."""
        return 4 * with_background(self.spec.num_predicates)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Run Motif on the geometry in place of the union feature; add the latter's logits."""
        geometric = replace(
            features, of_pairs=lambda chunk: self.geometry(reference_pair_code(batch, chunk))
        )
        output = super().forward(batch, geometric, pairs)
        context = output.predicate_logits
        visual = torch.cat([self.visual(features.of_pairs(chunk)) for chunk in in_chunks(pairs)])
        return replace(
            output,
            predicate_logits=context + visual,
            label_losses=lambda targets: {
                'loss_context': mean_cross_entropy(context, targets),
                'loss_visual': mean_cross_entropy(visual, targets),
            },
        )


class _ReferenceLinkScorer(LinkScorer):
    def geometry(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Measure areas in ``UNIT_AREA``. A box's corners and its own area are not inclusive."""
        boxes, overlaps = super().geometry(batch)
        boxes[:, 4:8], overlaps[:, 5] = batch.unit_boxes, area(batch.unit_boxes)
        # The summed intersection, its mean and the own area are every second statistic.
        overlaps[:, 1::2] *= input_sizes(batch).prod(1, keepdim=True)[batch.images] / UNIT_AREA
        return boxes, overlaps

    def forward(self, batch: Batch, features: Features, words: Tensor) -> Tensor:
        links = super().forward(batch, features, words)
        # The reference grows its trees from probabilities, so those that underflow are tied.
        # In training, the link loss needs the logits as they are.
        return links if self.training else links.where(links.sigmoid() > 0, NO_LINK)


@MODELS.register_module()
class ImportedVCTreeHead(VCTreeHead):
    """``VCTreePredictor``: its overlap statistics are in pixels, and its weakest links are tied."""

    def add_layers(self, hidden_dim: int) -> None:
        """Create the reference's link scorer."""
        super().add_layers(hidden_dim)
        self.links = _ReferenceLinkScorer(self.spec, hidden_dim, LINK_CODE_DIM)


class _ReferenceGraphInput(GraphInput):
    code_dim = CODE_DIM

    def code(self, batch: Batch, pairs: Tensor) -> Tensor:
        return reference_pair_code(batch, pairs)


@MODELS.register_module()
class ImportedBGNNHead(BGNNHead):
    """ST-SGG's BGNN, for which an object's most probable class may be background.

    It therefore holds a frequency bias of its own, with rows for background; leave the model's
    out. The pair geometry is :func:`reference_pair_code`.
    """

    graph_input = _ReferenceGraphInput
    #: Not carried over from a checkpoint with another vocabulary.
    from_dataset = ('frequencies',)

    def __init__(self, spec: HeadSpec, **options: Any) -> None:
        super().__init__(spec, **options)
        self.frequencies = nn.Parameter(F.pad(log_frequencies(spec.statistics), (0, 0, 0, 1, 0, 1)))

    def detected(self, features: Features) -> tuple[Tensor, Tensor]:
        """Return each object's (n,) highest probability and its (n,) label, background included."""
        scores, labels = features.class_probs.max(1)
        return scores, labels

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Add the frequency bias. In SGCls, its labels alone go through label NMS."""
        output = super().forward(batch, features, pairs)
        labels = real = output.object_labels
        if output.object_logits is not None:
            labels = label_nms(batch, foreground_probs(output.object_logits))
        elif not self.spec.labels_given:
            real = super().detected(features)[1]
        rows = labels[pairs[:, 0]] * len(self.frequencies) + labels[pairs[:, 1]]
        bias = self.frequencies.flatten(0, 1).index_select(0, rows)
        return replace(output, predicate_logits=output.predicate_logits + bias, object_labels=real)
