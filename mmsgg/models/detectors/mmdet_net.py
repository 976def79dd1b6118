"""Building an mmdet detector and feeding it images. mmdet takes seconds to import, so only the
functions import it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config, ConfigDict
from mmengine.model import stack_batch
from PIL import Image
from torch import Tensor, nn

from mmsgg.utils import InputError

from .folding import fastest_layout


def net_config(net: dict[str, Any], num_classes: int) -> ConfigDict:
    """Return the whole model config, for ``num_classes`` and without mmdet's own downloads.

    Args:
        net: An mmdet ``model``. With ``base``, the name of a config that ships with mmdet, its
            other keys change the model of that config.
    """
    import mmdet

    changes, model = dict(net), Config()
    if base := changes.pop('base', None):
        folder = Path(mmdet.__file__).resolve().with_name('.mim') / 'configs'
        if '..' in Path(base).parts or not (path := folder / base.lstrip('/')).is_file():
            raise InputError(f'mmdet has no config {base}. Its configs are in {folder}.')
        model = Config(Config.fromfile(path).to_dict()['model'])
    model.merge_from_dict(changes)

    def adapted(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        return {
            key: num_classes if key == 'num_classes' else adapted(value)
            for key, value in part.items()
            if not (key == 'init_cfg' and isinstance(value, dict) and 'checkpoint' in value)
        }

    return ConfigDict(adapted(model.to_dict()))


def build_net(config: ConfigDict) -> Any:
    """Build the mmdet model of ``config``, without its data preprocessor.

    A ResNet backbone may have ``late_dilation=True``: the first block of a dilated stage then keeps
    the dilation of the stage before, as in torchvision and so in DETR's DC5 models. mmdet dilates
    every block.
    """
    from mmdet.registry import MODELS

    from . import inclusive_pixels  # noqa: F401  (registers its parts)

    own = ConfigDict(config.to_dict(), data_preprocessor=None, _scope_='mmdet')
    late = own.backbone.pop('late_dilation', False)
    net = MODELS.build(own)
    if late:
        resnet = net.backbone
        for name, dilation in zip(resnet.res_layers[1:], resnet.dilations, strict=False):
            conv = getattr(resnet, name)[0].conv2
            conv.dilation = conv.padding = (dilation, dilation)
    return net


class Pixels(nn.Module):
    """Resizes, normalises and pads images, in place of mmdet's pipeline and data preprocessor.

    Args:
        image_size: Images are resized to this short side, unless the long one would exceed the
            second value. With None, they keep the size that the pipeline has given them.
        preprocessor: The network's ``data_preprocessor`` config.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, image_size: Sequence[int] | None, preprocessor: dict[str, Any]) -> None:
        super().__init__()
        self.short, self.long = image_size or (0, 0)
        self.rgb: bool = preprocessor.get('bgr_to_rgb', False)
        self.divisor: int = preprocessor.get('pad_size_divisor', 1)
        for name in ('mean', 'std'):
            self.register_buffer(name, torch.tensor(preprocessor[name]).float(), persistent=False)

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Return the resized (h, w, 3) RGB ``image``, with the original ``size`` and ``boxes``."""
        short, long = sorted(image.size)
        wanted, limit = self.short or short, self.long or long
        # This rounding is maskrcnn-benchmark's.
        side = min(wanted, round(limit * short / long))
        sides = (side, side * long // short) if side else (1, limit)
        size = sides if image.width < image.height else sides[::-1]
        return {
            'image': torch.tensor(np.asarray(image.resize(size, Image.Resampling.BILINEAR))),
            'size': torch.tensor(image.size),
            'boxes': torch.tensor(boxes),
        }

    def forward(self, images: Sequence[Tensor]) -> Tensor:
        """Return (B, 3, H, W): normalised, and padded at the right and the bottom."""
        ordered = (image if self.rgb else image.flip(2) for image in images)
        planes = [((image - self.mean) / self.std).permute(2, 0, 1) for image in ordered]
        return fastest_layout(stack_batch(planes, self.divisor))


def data_sample(shape: Sequence[int], padded: Sequence[int], **truth: Tensor) -> Any:
    """Return a ``DetDataSample`` with this image shape, padded shape and ground-truth fields."""
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    own, whole = tuple(shape), tuple(padded)
    meta = dict(img_shape=own, pad_shape=whole, batch_input_shape=whole)
    return DetDataSample(metainfo=meta, gt_instances=InstanceData(**truth))
