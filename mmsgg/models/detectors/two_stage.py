from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.utils import InputError

from ..background import foreground_probs, with_background
from .adapter import MMDetDetector
from .mmdet_net import data_sample


@MODELS.register_module()
class TwoStageDetector(MMDetDetector):
    """An adapter for mmdet's Faster R-CNN and similar detectors. Only SGDet runs the RPN.

    In SGDet, given boxes join the proposals. After the network's own per-class NMS
    (``net.test_cfg.rcnn``), each proposal keeps only its best surviving class.

    Outputs:
        pyramid: (cells, channels) the levels from which boxes are pooled, row by row.
        grids: (1, L, 3) height, width and stride of each level.
        input_size: (1, 2) width and height of the resized image.
        objects: (n, width) the RoI features that the box head classifies.
        logits: (n, C + 1).
        detections, class_boxes: In SGDet.
    """

    def describe_outputs(self) -> dict[str, int]:
        """Return the widths of the outputs; raise ``InputError`` without a shared-FC box head."""
        head = getattr(self.net, 'roi_head', None)
        if head is None or not hasattr(head.bbox_head, 'shared_fcs'):
            raise InputError(
                f'TwoStageDetector needs an RPN and one box head; {self.config.type} is not so.'
            )
        self.strides = head.bbox_roi_extractor.featmap_strides
        return {
            'pyramid': head.bbox_roi_extractor.out_channels,
            'grids': len(self.strides),
            'objects': head.bbox_head.cls_last_dim,
            'logits': with_background(len(self.classes)),
        }

    def box_layers(self) -> nn.ModuleList:
        """Return the linear layers between a pooled box and its classifier."""
        return self.net.roi_head.bbox_head.shared_fcs

    def read_maps(
        self, maps: list[Tensor], padded: Sequence[int], image: Tensor, size: Tensor, boxes: Tensor
    ) -> dict[str, Tensor]:
        """Run the box head on one image's given boxes or, in SGDet, on the RPN's proposals too."""
        levels = list(zip(maps, self.strides, strict=False))
        outputs = {
            'pyramid': torch.cat([level[0].permute(1, 2, 0).flatten(0, 1) for level, _ in levels]),
            'grids': size.new_tensor([[[*level.shape[2:], stride] for level, stride in levels]]),
            'input_size': size.new_tensor([[image.size(1), image.size(0)]]),
        }
        scale = (outputs['input_size'] / size).repeat(1, 2)
        # Coordinates need more digits than bfloat16 has.
        with torch.autocast(image.device.type, enabled=False):
            maps, boxes = [level.float() for level in maps], boxes * scale
            if self.task != 'sgdet':
                objects, logits, _ = self._classify(maps, boxes)
                return outputs | dict(objects=objects, logits=logits)
            sample = data_sample(image.shape[:2], padded)
            boxes = torch.cat([self.net.rpn_head.predict(maps, [sample])[0].bboxes.detach(), boxes])
            objects, logits, deltas = self._classify(maps, boxes)
            class_boxes = self._regress(boxes, deltas.detach(), image.shape[:2])
            kept, labels = self._select(foreground_probs(logits.detach()), class_boxes)
        class_boxes = class_boxes[kept] / scale
        detections = class_boxes[torch.arange(len(kept)), labels]
        outputs |= dict(objects=objects[kept], logits=logits[kept])
        return outputs | dict(detections=detections, class_boxes=class_boxes)

    def _classify(self, maps: list[Tensor], boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        head, seen = self.net.roi_head, []
        # mmdet's box head does not return the features that it classifies.
        with head.bbox_head.fc_cls.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
            result = head._bbox_forward(maps, F.pad(boxes, (1, 0)))
        return seen[0], result['cls_score'], result['bbox_pred']

    def _regress(self, boxes: Tensor, deltas: Tensor, shape: torch.Size) -> Tensor:
        deltas = deltas.unflatten(1, (-1, 4)).expand(-1, len(self.classes), 4)
        decoded = self.net.roi_head.bbox_head.bbox_coder.decode(
            boxes.repeat_interleave(len(self.classes), dim=0), deltas.flatten(0, 1), max_shape=shape
        )
        return decoded.view(deltas.shape)

    def _select(self, probs: Tensor, class_boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the proposals that become detections, best first, and their classes."""
        from mmcv.ops import batched_nms

        cfg = self.net.test_cfg.rcnn
        rows, labels = (probs > cfg.score_thr).nonzero().unbind(1)
        survivors = torch.zeros_like(probs)
        if len(rows):
            keep = batched_nms(class_boxes[rows, labels], probs[rows, labels], labels, cfg.nms)[1]
            survivors[rows[keep], labels[keep]] = probs[rows[keep], labels[keep]]
        scores, labels = survivors.max(1)
        kept = scores.argsort(descending=True, stable=True)[: self.max_detections]
        kept = kept[scores[kept] > 0]
        return kept, labels[kept]
