"""The box and union feature extractors of Scene-Graph-Benchmark.pytorch and ST-SGG."""

from functools import partial

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..detectors import Detector, TwoStageDetector
from .base import FeatureExtractor, Features, class_probs
from .geometry import area, union
from .pooling import align_regions

POOL_SIZE, MASK_SIZE = 7, 27
# A box of this side in pixels is pooled at stride 16, as in the FPN paper.
CANONICAL_SIDE = 224
# Pairs per chunk: the four levels of one take 200 KB.
CHUNK = 256


@MODELS.register_module()
class FullFeatures(FeatureExtractor):
    """RoI features of boxes and union boxes, from the FPN of a :class:`TwoStageDetector`.

    An object's feature is its pooled box under a trainable copy of the detector's box layers. A
    pair's is its union, pooled from every level and merged by a convolution, plus a convolution
    of its two box masks, under a second copy. (s, o) and (o, s) share the first of those terms.

    Args:
        dim: The width of the detector's box layers.
    """

    def __init__(
        self, channels: dict[str, int], num_classes: int, labels_given: bool, dim: int = 4096
    ) -> None:
        super().__init__()
        if 'pyramid' not in channels:
            raise InputError('FullFeatures needs a feature pyramid, as TwoStageDetector gives.')
        self.num_classes, self.labels_given = num_classes, labels_given
        self.object_dim = self.pair_dim = dim
        width, self.levels = channels['pyramid'], channels['grids']
        self.box_layers, self.union_layers = (
            nn.Sequential(
                nn.Flatten(),
                nn.Linear(width * POOL_SIZE**2, dim),
                nn.ReLU(inplace=True),
                nn.Linear(dim, dim),
                nn.ReLU(inplace=True),
            )
            for _ in range(2)
        )
        self.merge = nn.Conv2d(self.levels * width, width, 3, padding=1)
        nn.init.kaiming_normal_(self.merge.weight, mode='fan_out')
        self.masks = nn.Sequential(
            nn.Conv2d(2, width // 2, 7, stride=2, padding=3),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(width // 2, momentum=0.01),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.Conv2d(width // 2, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(width, momentum=0.01),
        )
        self.to(memory_format=torch.channels_last)

    def copy_from(self, detector: Detector) -> None:
        """Initialise the box and the union branch from the detector's fully connected layers."""
        assert isinstance(detector, TwoStageDetector)
        source = list(detector.box_layers().parameters())
        for layers in (self.box_layers, self.union_layers):
            own = list(layers.parameters())
            if [weight.shape for weight in own] != [weight.shape for weight in source]:
                raise InputError(
                    f'FullFeatures copies two box layers of width {self.pair_dim} on 7x7 cells, '
                    f"but the detector's have the shapes {[list(w.shape) for w in source[::2]]}. "
                    'Set features.dim to their width.'
                )
            for weight, start in zip(own, source, strict=True):
                weight.data.copy_(start)

    def forward(self, batch: Batch) -> Features:
        """Pool (n, dim) RoI features, each from its FPN level. Unions are pooled on demand."""
        sizes, grids = batch.features['input_size'][batch.images], batch.features['grids']
        boxes = batch.unit_boxes * sizes.repeat(1, 2)
        pool = partial(align_regions, batch.features['pyramid'].float(), grids, size=POOL_SIZE)
        sides = (area(batch.inclusive_boxes) * sizes.prod(1)).sqrt()
        levels = (sides / CANONICAL_SIDE * 16 / grids[0, 0, 2] + 1e-6).log2().floor()
        levels = levels.clamp(0, self.levels - 1).long()
        objects = self.box_layers(pool(batch.images, levels[:, None], boxes))
        probs = class_probs(batch, self.num_classes, self.labels_given)
        masks = _box_masks(batch.unit_boxes)

        def of_pairs(pairs: Tensor) -> Tensor:
            codes = pairs.amin(1) * len(boxes) + pairs.amax(1)
            codes, shared = codes.unique(return_inverse=True)
            unions = []
            for chunk in codes.split(CHUNK):
                first, second = chunk // len(boxes), chunk % len(boxes)
                every = torch.arange(self.levels, device=chunk.device).expand(len(chunk), -1)
                pooled = pool(batch.images[first], every, union(boxes[first], boxes[second]))
                unions.append(self.merge(pooled).relu_())
            visual = torch.cat(unions)
            # In training, the masks' batch norm must see all pairs at once.
            step = max(len(pairs), 1) if self.training else CHUNK
            return torch.cat(
                [
                    self.union_layers(visual.index_select(0, rows) + self.masks(masks[chunk]))
                    for rows, chunk in zip(shared.split(step), pairs.split(step), strict=True)
                ]
            )

        return Features(objects, probs, of_pairs)


def _box_masks(boxes: Tensor) -> Tensor:
    """From (n, 4) unit boxes to (n, 27, 27) maps of the image, 1 from floor to ceiling."""
    cells, scaled = torch.arange(MASK_SIZE, device=boxes.device), MASK_SIZE * boxes[..., None]
    columns, rows = ((cells >= scaled[:, :2].floor()) & (cells <= scaled[:, 2:].ceil())).unbind(1)
    return (rows[:, :, None] & columns[:, None]).float()
