"""Carion et al., "End-to-End Object Detection with Transformers" (ECCV 2020), moved from COCO's
classes to a dataset's."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import stack_batch
from safetensors.torch import load_file
from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError, read_json
from mmsgg.utils.hub import model_file

from .base import Detector
from .detr_encoder import DetrEncoder
from .query import QueryDetector

STRIDE = 32
# From the keys of transformers' DetrForObjectDetection to mmdet's, applied in order.
RENAMES = (
    (r'^model\.', ''),
    (r'conv_encoder\.model\.', ''),
    (r'^input_projection', 'neck.convs.0.conv'),
    (r'^query_position_embeddings', 'query_embedding'),
    (r'^decoder\.layernorm', 'decoder.post_norm'),
    (r'self_attn_layer_norm', 'norms.0'),
    (r'encoder_attn_layer_norm', 'norms.1'),
    (r'^(encoder.*)final_layer_norm', r'\1norms.1'),
    (r'final_layer_norm', 'norms.2'),
    (r'self_attn\.', 'self_attn.attn.'),
    (r'encoder_attn\.', 'cross_attn.attn.'),
    (r'\.fc1\.', '.ffn.layers.0.0.'),
    (r'\.fc2\.', '.ffn.layers.1.'),
    (r'^bbox_predictor\.layers\.0', 'bbox_head.reg_ffn.layers.0.0'),
    (r'^bbox_predictor\.layers\.1', 'bbox_head.reg_ffn.layers.1'),
    (r'^bbox_predictor\.layers\.2', 'bbox_head.fc_reg'),
    (r'^class_labels_classifier', 'bbox_head.fc_cls'),
)


@MODELS.register_module()
class AdaptedDetr(QueryDetector):
    """A trained DETR of which only the decoder and the heads learn the dataset's classes.

    The rest is a cached trunk, so adapting takes one pass over the pixels. ``source`` is a DETR in
    the layout of the transformers library. A class that it knows by name keeps its classifier.
    """

    @property
    def trunk(self) -> Detector:
        """The DETR's backbone, neck and encoder, as a detector whose outputs can be cached."""
        return DetrEncoder(self.net, self.config, self.pixels, self.folded).eval()

    @torch.no_grad()
    def init_for_training(self) -> None:
        """Load the DETR of ``source``, and map its classifier to the dataset's classes by name."""
        if self.source is None:
            raise InputError('AdaptedDetr needs detector.source, the trained DETR to adapt.')
        weights = _renamed(load_file(model_file(self.source, 'model.safetensors')))
        names = read_json(model_file(self.source, 'config.json'))['id2label']
        known = {name.lower(): int(row) for row, name in names.items()}
        for key in ('bbox_head.fc_cls.weight', 'bbox_head.fc_cls.bias'):
            old = weights[key]
            # A new class starts as the average one, which no query prefers to background.
            rows = [old[known[n.lower()]] if n.lower() in known else old[:-1].mean(0)
                    for n in self.classes]  # fmt: skip
            weights[key] = torch.stack([*rows, old[-1]])
        self.net.load_state_dict(weights)

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        """Take the trunk's ``memory`` and ``size`` of one image, and its ``boxes``."""
        return self.extract_feat([inputs])[0]

    def extract_feat(self, inputs: Sequence[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """Run the decoder and the heads on each image's encoder ``memory``."""
        maps = (one['memory'].float().permute(2, 0, 1)[None] for one in inputs)
        return [
            self.read_out(self._decode([one['memory']]), image_map, one['size'], one['boxes'])
            for one, image_map in zip(inputs, maps, strict=True)
        ]

    def loss(self, batch: Batch) -> dict[str, Any]:
        """Return DETR's losses on the encoder ``memory`` of a batch, without random flips."""
        memories = [one['memory'] for one in batch.inputs]
        shapes = [[STRIDE * side for side in memory.shape[:2]] for memory in memories]
        samples = self.targets(batch, shapes, shapes[0], mirrored=[False] * len(shapes))
        decoded = self._decode(memories)
        with torch.autocast(memories[0].device.type, enabled=False):
            return self.net.bbox_head.loss(decoded['hidden_states'].float(), samples)

    def _decode(self, memories: Sequence[Tensor]) -> dict[str, Any]:
        maps = [one.float().permute(2, 0, 1) for one in memories]
        memory = stack_batch(maps)
        padding = stack_batch([torch.ones_like(one[:1]) for one in maps])[:, 0] == 0
        positions = self.net.positional_encoding(padding).flatten(2).mT
        inputs = self.net.pre_decoder(memory.flatten(2).mT)[0]
        return self.net.forward_decoder(
            **inputs, memory_mask=padding.flatten(1), memory_pos=positions
        )


def _renamed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for key, value in weights.items():
        for pattern, replacement in RENAMES:
            key = re.sub(pattern, replacement, key)
        renamed[key] = value
    # torch's attention holds its three projections in one tensor.
    for key in [key for key in renamed if '.q_proj.' in key]:
        parts = [renamed.pop(key.replace('q_proj', f'{role}_proj')) for role in 'qkv']
        renamed[key.replace('q_proj.', 'in_proj_')] = torch.cat(parts)
    return renamed
