"""A DETR that also returns the queries and keys of its decoder's self-attention."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert

from mmsgg.models.background import best_foreground, with_background
from mmsgg.models.detectors import AdaptedDetr
from mmsgg.registry import MODELS


@MODELS.register_module()
class AttentionDetr(AdaptedDetr):
    """An ``AdaptedDetr``, with the same weights, whose outputs include EGTR's relation sources.

    Outputs, for the n most confident queries:
        detections: (n, 4).
        logits: (n, C + 1).
        objects: (n, width) the queries after the last of the L decoder layers.
        sources: (n, (L + 1) x 2 x width) each layer's self-attention query and key, projected but
            not scaled, and then ``objects`` in both roles.
    """

    tasks = ('sgdet',)  # type: ignore[assignment]

    def describe_outputs(self) -> dict[str, int]:
        """Return the widths of the outputs."""
        width, sources = self.net.embed_dims, len(self.net.decoder.layers) + 1
        logits = with_background(len(self.classes))
        return {'objects': width, 'sources': sources * 2 * width, 'logits': logits}

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Run the decoder and the heads once, on the encoder ``memory`` of all images."""
        sources: list[Tensor] = []

        def record(attention: nn.MultiheadAttention, _: Any, given: dict[str, Tensor]) -> None:
            # Queries and keys have one input, (queries, B, width), with the positions added.
            rows = slice(2 * attention.embed_dim)
            weight, bias = attention.in_proj_weight[rows], attention.in_proj_bias[rows]
            sources.append(F.linear(given['query'].transpose(0, 1), weight, bias))

        with ExitStack() as hooks:
            for layer in self.net.decoder.layers:
                attention = layer.self_attn.attn
                hooks.enter_context(attention.register_forward_pre_hook(record, with_kwargs=True))
            final = self._decode([one['memory'] for one in inputs])['hidden_states'][-1]
        with torch.autocast(final.device.type, enabled=False):
            logits, boxes = (last[0] for last in self.net.bbox_head(final.float()[None]))
        sizes = torch.stack([one['size'] for one in inputs]).repeat(1, 2)
        outputs = {
            'detections': box_convert(boxes, 'cxcywh', 'xyxy').clamp(0, 1) * sizes[:, None],
            'logits': logits,
            'objects': final,
            'sources': torch.cat([one.float() for one in (*sources, final, final)], dim=2),
        }
        order = best_foreground(logits)[0].argsort(dim=1, descending=True, stable=True)
        kept = order[:, : self.max_detections, None]
        columns = (value.take_along_dim(kept, 1) for value in outputs.values())
        return [dict(zip(outputs, one, strict=True)) for one in zip(*columns, strict=True)]
