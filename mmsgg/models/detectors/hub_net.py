"""Loading a detector of the transformers library, which all tasks and vocabularies share."""

from functools import cache
from typing import Any

import torch

from mmsgg.utils import InputError
from mmsgg.utils.hub import load_pretrained

from ..ops.linear import use_fast_linear


@cache
def load_network(source: str, device: torch.device) -> tuple[Any, Any]:
    """Return the frozen network of ``source``, and its processor."""
    import transformers

    config = load_pretrained(transformers.AutoConfig, source)
    zero_shot = type(config) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING
    if not (zero_shot or type(config) in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING):
        raise InputError(f'{source} is a {config.model_type}, which is no object detector.')
    kind = getattr(transformers, f'AutoModelFor{"ZeroShot" * zero_shot}ObjectDetection')
    with torch.random.fork_rng([]):
        net = load_pretrained(kind, source, use_safetensors=True, dtype=torch.float32)
    use_fast_linear(net)
    reader = transformers.AutoProcessor if zero_shot else transformers.AutoImageProcessor
    return net.requires_grad_(False).to(device), load_pretrained(reader, source)
