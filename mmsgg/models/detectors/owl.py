"""Minderer et al., "Simple Open-Vocabulary Object Detection with Vision Transformers" (ECCV 2022).

Each image token of OWL-ViT gives one box, and an embedding that is compared with text vectors.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert

from mmsgg.utils import InputError

from .base import Detector
from .hub_net import load_network

PROMPTS = ('{}', 'a photo of a {}', 'a photo of the {}', 'a {} in a scene')


class OwlTokens(Detector):
    """All that OWL-ViT or OWLv2 computes from an image before it is given any names.

    Outputs:
        embeddings: (h, w, text_dim) of unit length.
        affine: (h x w, 2) the shift and the scale from a token's cosine to its logit.
        found: (h x w, 4) its box, as shares of the image's size.
        size: (2,) the image's width and height in pixels.
    """

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source

    def settings(self) -> object:
        """Return the name of the network."""
        return self.source

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Keep the image as it is; the network's own processor resizes it."""
        return {'image': torch.tensor(np.asarray(image)), 'boxes': torch.tensor(boxes)}

    def forward(self, image: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """Take one (H, W, 3) RGB image. ``boxes`` is not used."""
        net, processor = load_owl(self.source, image.device)
        pixels = processor.image_processor(
            image.permute(2, 0, 1), return_tensors='pt', input_data_format='channels_first'
        )
        grid = net.image_embedder(pixels['pixel_values'].to(image.device))[0].float()
        size = torch.tensor(image.shape[1::-1], device=image.device)
        with torch.autocast(image.device.type, enabled=False):
            head, tokens = net.class_head, grid.flatten(1, 2)
            found = box_convert(net.box_predictor(tokens, grid)[0], 'cxcywh', 'xyxy')
            if getattr(processor.image_processor, 'do_pad', False):  # OWLv2 pads to a square
                found = found * (size.max() / size).repeat(2)
            affine = head.logit_shift(tokens[0]), F.elu(head.logit_scale(tokens[0])) + 1
            return {
                'embeddings': F.normalize(head.dense0(grid[0]), dim=2),
                'affine': torch.cat(affine, dim=1),
                'found': found.clamp(0, 1),
                'size': size,
            }


def class_logits(tokens: dict[str, Tensor], queries: Tensor) -> Tensor:
    """Return the (k, C) logits of an image's :class:`OwlTokens` for (C, text_dim) text vectors."""
    shift, scale = tokens['affine'].float().chunk(2, dim=1)
    with torch.autocast(queries.device.type, enabled=False):
        return (tokens['embeddings'].flatten(0, 1).float() @ F.normalize(queries).T + shift) * scale


def text_vectors(source: str, device: torch.device, names: Sequence[str]) -> Tensor:
    """Return (C, text_dim): the vector of each name, averaged over a few prompts."""
    net, processor = load_owl(source, device)
    longest, vectors = net.config.text_config.max_position_embeddings, []
    for group in itertools.batched(names, 32, strict=False):
        texts = [prompt.format(name) for name in group for prompt in PROMPTS]
        tokens = processor.tokenizer(
            texts, padding=True, truncation=True, max_length=longest, return_tensors='pt'
        )
        pooled = net.base_model.text_model(**tokens.to(device)).pooler_output
        own = F.normalize(net.base_model.text_projection(pooled))
        vectors.append(own.unflatten(0, (-1, len(PROMPTS))).mean(1))
    return torch.cat(vectors)


def is_owl(net: Any) -> bool:
    """Tell whether a detector of transformers is OWL-ViT or OWLv2."""
    return hasattr(net, 'image_embedder')


def load_owl(source: str, device: torch.device) -> tuple[Any, Any]:
    """Return the network and its processor, or refuse a detector of another kind."""
    net, processor = load_network(source, device)
    if not is_owl(net):
        raise InputError(
            f'{source} is neither OWL-ViT nor OWLv2. Use it with --detector zero_shot, which '
            'takes any detector of transformers.'
        )
    return net, processor
