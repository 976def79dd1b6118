from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..background import best_foreground
from ..base import BaseSceneGraphModel, Scan
from ..builder import Cfg, build_part
from ..features.frozen import object_width
from ..layers.relation_encoder import RelationEncoder
from ..segments import rank_in_group
from ..task_modules.pairs import all_pairs
from .bank import FeatureBank, Objects
from .pretrainers import Pretrainer


@MODELS.register_module()
class EncoderPretraining(BaseSceneGraphModel):
    """Pretrains SePiR's relational encoder to be invariant to swapping features within a class.

    It reads no relation. In SGDet the objects are the detections, and it reads no annotation at
    all; for a detector that finds no boxes they are the given ones, with their labels.

    Args:
        merge_iou: The IoU threshold of the per-class NMS that merges detections. Their joint box is
            not needed: the encoder reads no box.
        min_confidence: A pair takes part if the product of its two scores is above this.
        max_pairs: The most pairs per step and rank. If there are more, they are sampled at random.
        bank_size: The most features per label and rank to swap with, taken from the first images.
    """

    learns_from = 'images'

    def __init__(
        self,
        pretrainer: Cfg,
        encoder_dim: int,
        merge_iou: float = 0.5,
        min_confidence: float = 0.09,
        max_pairs: int = 4096,
        bank_size: int = 2000,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.detector.requires_grad_(False).frozen = True  # the bank holds its features
        self.merge_iou, self.min_confidence = merge_iou, min_confidence
        self.max_pairs, self.bank_size = max_pairs, bank_size
        encoder = RelationEncoder(object_width(self.detector.channels), encoder_dim)
        self.pretrainer: Pretrainer = build_part(pretrainer, encoder=encoder)
        self.bank = FeatureBank()

    @property
    def encoder(self) -> RelationEncoder:
        """The relational encoder that is being pretrained, without its projector."""
        return self.pretrainer.network.encoder

    def before_training(self, scan: Scan) -> None:
        """Fill the feature bank with up to ``bank_size`` objects per class, in one data pass."""
        held = torch.zeros(len(self.vocabulary.classes), dtype=torch.long)

        def collect(_: object, batch: Batch) -> Objects:
            objects, pairs = self.select(batch)
            objects = Objects(*(part.cpu() for part in objects.take(pairs.unique())))
            places = rank_in_group(objects.labels, torch.zeros(len(objects.labels)))
            objects = objects.take(held[objects.labels] + places < self.bank_size)
            held.add_(objects.labels.bincount(minlength=len(held)))
            return objects._replace(features=objects.features.half())

        found = Objects(*map(torch.cat, zip(*scan(collect), strict=True)))
        if not len(found.labels):
            raise InputError(
                'No image has two objects whose scores multiply to more than '
                f'{self.min_confidence}, so there is nothing to pretrain on. Train the detector '
                'longer, or lower stages.pretrain_encoder.pretraining.min_confidence.'
            )
        self.bank.fill(found)

    def select(self, batch: Batch) -> tuple[Objects, Tensor]:
        """Return the batch's objects, and the (m, 2) pairs left by NMS and ``min_confidence``."""
        batch = self.extract_feat(batch)
        pairs, labels = all_pairs(batch), batch.labels
        if self.task == 'sgdet':
            scores, labels = best_foreground(batch.features['logits'])
            # The others can be in no pair, and would make NMS take most of the step.
            rows = (scores > self.min_confidence).nonzero()[:, 0]
            groups = (batch.images * len(self.vocabulary.classes) + labels)[rows].cpu()
            # Keeping each group's boxes apart by an offset takes more digits than float32 has.
            # Not every GPU has float64.
            exact = (part[rows].cpu().double() for part in (batch.boxes, scores))
            leaders = rows[batched_nms(*exact, groups, self.merge_iou).to(rows.device)]
            scores = torch.zeros_like(scores).index_copy_(0, leaders, scores[leaders])
            pairs = pairs[scores[pairs].prod(1) > self.min_confidence]
        assert labels is not None and batch.keys is not None
        return Objects(batch.features['objects'].float(), labels, batch.keys[batch.images]), pairs

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the loss between original and feature-swapped pairs, and collapse measures."""
        objects, pairs = self.select(batch)
        pairs = pairs[torch.randperm(len(pairs), device=pairs.device)[: self.max_pairs]]
        # Every rank must take part in every step, and batch norm needs two rows.
        ends = objects.take(pairs.flatten()) if len(pairs) > 1 else self.bank.draw(4)
        views = torch.stack([ends.features.float(), self.bank.swap(ends).float()])
        views = views.unflatten(1, (-1, 2))
        kinds = ends.labels[::2] * len(self.vocabulary.classes) + ends.labels[1::2]
        with torch.no_grad(), torch.autocast(views.device.type, enabled=False):
            measures = collapse_measures(self.encoder(views[0, :256]))
        return {'loss_pretraining': self.pretrainer(views, kinds), **measures}


def collapse_measures(features: Tensor) -> dict[str, Tensor]:
    """Describe (m, dim) features by two numbers that fall as they collapse.

    ``spread`` is the root mean square distance of their directions from the mean direction: 0 if
    all are the same, near 1 if they point everywhere. ``rank`` is over how many dimensions that
    variance is spread (the participation ratio).
    """
    directions = F.normalize(features)
    centred = directions - directions.mean(0)
    gram = centred @ centred.T
    rank = gram.trace().square() / gram.square().sum().clamp(min=1e-12)
    return {'spread': (gram.trace() / len(features)).sqrt(), 'rank': rank}
