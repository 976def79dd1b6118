from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..background import with_background
from ..ops.batch_norm import BatchNorm
from .base import FeatureExtractor, Features, class_probs
from .geometry import PAIR_CODE_DIM, intersection, pair_code, union
from .pooling import pool_regions
from .regions import REGIONS, region_features


@MODELS.register_module()
class CompactFeatures(FeatureExtractor):
    """Small features from the outputs ``objects`` and ``map``, or from boxes alone.

    An object's feature is a projection of the detector's. If that gives no ``logits``, a linear
    classifier supplies them in SGCls. A pair's feature is an MLP on its geometry and on the
    image's map, pooled over the union and the intersection of its boxes.

    Args:
        channels: The widths of the detector's outputs.
        pair_dim: With 0 there is no such MLP.
        region_dim: With ``pair_dim=0``, the map is projected to so many channels, and a pair's
            features are their averages over its subject, object, union and contact zone. So few
            values are quick to pool, and hard to tell the training images apart by.
        visual_gain: Scales the visual features on the way to the head. Below 1, pixels are learned
            more slowly than labels and geometry, and so overfit a small dataset less.
        classifier_gain: Scales the visual features on the way to the SGCls classifier.
    """

    def __init__(
        self,
        channels: dict[str, int],
        num_classes: int,
        labels_given: bool,
        pair_dim: int,
        object_dim: int = 0,
        region_dim: int = 0,
        visual_gain: float = 1.0,
        classifier_gain: float = 1.0,
    ) -> None:
        super().__init__()
        if pair_dim and region_dim:
            raise InputError('CompactFeatures takes pair_dim or region_dim. Set one of them to 0.')
        needed = ['objects', 'map'] if pair_dim or region_dim else ['objects']
        classifies = not labels_given and 'logits' not in channels
        wanted = any((object_dim, pair_dim, region_dim, classifies))
        visual = wanted and bool(channels.keys() - {'logits'})
        if visual and not set(needed) <= channels.keys():
            raise InputError(
                f'CompactFeatures needs the outputs {" and ".join(needed)}; the detector has '
                f'{", ".join(channels)}.'
            )
        self.visual_gain, self.classifier_gain = visual_gain, classifier_gain
        self.num_classes, self.labels_given = num_classes, labels_given
        self.object_dim, self.pair_dim = object_dim if visual else 0, pair_dim
        if pair_dim:
            self.geometry = nn.Linear(PAIR_CODE_DIM, pair_dim)
            self.pair_output = nn.Sequential(
                nn.ReLU(), nn.Linear(pair_dim, pair_dim), nn.ReLU(), nn.Linear(pair_dim, pair_dim)
            )
        self.crops = self.project = self.classify = self.regions = self.reduce = None
        if visual:
            self.crops = _Standardise(channels['objects'])
            self.project = nn.Sequential(nn.Linear(channels['objects'], object_dim), nn.ReLU())
        if visual and pair_dim:
            self.regions = nn.Sequential(
                _Standardise(2 * channels['map']), nn.Linear(2 * channels['map'], pair_dim)
            )
        if classifies:
            self.classify = nn.Linear(channels['objects'], with_background(num_classes))
        if visual and region_dim:
            self.pair_dim = REGIONS * region_dim
            self.reduce = nn.Sequential(
                _Standardise(channels['map']), nn.Linear(channels['map'], region_dim, bias=False)
            )

    def forward(self, batch: Batch) -> Features:
        """Project the object features, and classify them if neither labels nor logits exist."""
        objects, losses = batch.boxes[:, :0], {}
        if self.crops is not None and self.project is not None:
            crops = self.crops(batch.features['objects'].float())
            objects = self.project(self.visual_gain * crops)
        if self.classify is None:
            probs = class_probs(batch, self.num_classes, self.labels_given)
        else:
            logits = self.classify(self.classifier_gain * crops).float()
            probs = logits.detach().softmax(1)
            if batch.labels is not None:
                losses['loss_classifier'] = F.cross_entropy(logits, batch.labels)
        return Features(objects, probs, self._of_pairs(batch), losses)

    def _of_pairs(self, batch: Batch) -> Callable[[Tensor], Tensor]:
        if self.reduce is None:
            return partial(self._pair_features, batch)
        cells = batch.features['map'].float()
        maps = self.reduce(cells.flatten(0, 2)).unflatten(0, cells.shape[:3])
        return region_features(batch, self.visual_gain * maps)

    def _pair_features(self, batch: Batch, pairs: Tensor) -> Tensor:
        if not self.pair_dim:
            return batch.boxes.new_zeros(pairs.size(0), 0)
        subjects, objects = batch.unit_boxes[pairs].unbind(1)
        hidden = self.geometry(pair_code(subjects, objects))
        if self.regions is not None:
            boxes = torch.stack([union(subjects, objects), intersection(subjects, objects)], dim=1)
            images = batch.images[pairs].flatten()
            pooled = pool_regions(batch.features['map'], images, boxes.flatten(0, 1))
            hidden = hidden + self.visual_gain * self.regions(
                pooled.view(len(pairs), 2 * pooled.size(1))
            )
        return self.pair_output(hidden)


class _Standardise(BatchNorm):
    """Centres each channel and scales the whole vector to about unit length, whatever its width."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-3, affine=False)

    def forward(self, input: Tensor) -> Tensor:
        """Normalise (n, channels) rows, and divide them by the square root of their width."""
        return super().forward(input) * self.num_features**-0.5
