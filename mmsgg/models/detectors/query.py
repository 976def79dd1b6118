from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert

from mmsgg.registry import MODELS
from mmsgg.utils import InputError

from ..background import best_foreground, with_background
from ..features.pooling import average_to_grid
from ..task_modules.matching import assign, box_cost
from .adapter import MMDetDetector
from .mmdet_net import data_sample

MAP_SIZE = 8


@MODELS.register_module()
class QueryDetector(MMDetDetector):
    """An adapter for mmdet's DETR-like detectors, whose queries become the objects.

    In SGDet, these are the most confident queries. Otherwise each given box is assigned one.

    Outputs:
        objects: (n, width) the queries after the last decoder layer.
        map: (1, 8, 8, width) the network's image features, averaged to a coarse grid.
        logits: (n, C + 1).
        detections: In SGDet.
    """

    def describe_outputs(self) -> dict[str, int]:
        """Return the widths of the outputs; raise ``InputError`` unless the net is DETR-like."""
        if not hasattr(self.net, 'forward_transformer'):
            raise InputError(f'QueryDetector needs a DETR-like network, not {self.config.type}.')
        width = self.net.embed_dims
        return {'objects': width, 'map': width, 'logits': with_background(len(self.classes))}

    def read_maps(
        self, maps: list[Tensor], padded: Sequence[int], image: Tensor, size: Tensor, boxes: Tensor
    ) -> dict[str, Tensor]:
        """Run the transformer on one image's feature maps, and select the queries."""
        maps = [level.contiguous() for level in maps]
        sample = data_sample(image.shape[:2], padded)
        return self.read_out(self.net.forward_transformer(maps, [sample]), maps[0], size, boxes)

    def read_out(
        self, decoded: dict[str, Any], image_map: Tensor, size: Tensor, boxes: Tensor
    ) -> dict[str, Tensor]:
        """Run the box head on the decoder's outputs, and return those of the selected queries.

        ``image_map`` is (1, width, h, w), ``size`` is the (2,) original width and height, and
        ``boxes`` are the (n, 4) given boxes in those pixels.
        """
        head_inputs = [decoded[key] for key in ('hidden_states', 'references') if key in decoded]
        logits, found = (layers[-1][0].float() for layers in self.net.bbox_head(*head_inputs))
        if len(logits[0]) == len(self.classes):
            logits = _with_background(logits.sigmoid())
        scale, outputs = size.repeat(2), {}
        if self.task == 'sgdet':
            order = best_foreground(logits)[0].argsort(descending=True, stable=True)
            queries = order[: self.max_detections]
            corners = box_convert(found[queries], 'cxcywh', 'xyxy')
            outputs['detections'] = corners.clamp(0, 1) * scale
        else:
            queries = assign_queries(found.detach(), box_convert(boxes / scale, 'xyxy', 'cxcywh'))
        return outputs | {
            'objects': decoded['hidden_states'][-1][0][queries],
            'logits': logits[queries],
            'map': average_to_grid(image_map.permute(0, 2, 3, 1), MAP_SIZE),
        }


def assign_queries(found: Tensor, given: Tensor) -> Tensor:
    """Return (n,) a query for each given box, one to one by DETR's box cost.

    Boxes are normalised cx, cy, w, h. If the queries run out, each remaining box shares its
    closest.
    """
    rows, columns = assign(cost := box_cost(given, found))
    queries = cost.argmin(1)
    queries[rows] = columns
    return queries


def _with_background(probs: Tensor) -> Tensor:
    """From independent (n, C) probabilities to logits whose softmax keeps them, if they fit."""
    rest = 1 - probs.sum(1, keepdim=True)
    return torch.cat([probs, rest], dim=1).clamp(min=1e-12).log()
