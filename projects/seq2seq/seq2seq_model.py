"""The model around a head that ranks its own triplets."""

from typing import Any

from mmsgg.models.builder import Cfg
from mmsgg.models.scene_graph_model import SceneGraphModel
from mmsgg.registry import MODELS
from mmsgg.utils import InputError


@MODELS.register_module()
class Seq2SeqModel(SceneGraphModel):
    """A :class:`SceneGraphModel` that refuses the parts which take pairs to be independent.

    Args:
        lr_mult: A factor on the learning rate of all but the detector.
    """

    def __init__(
        self,
        pseudo_labeller: Cfg | None = None,
        frequency_bias: Cfg | None = None,
        lr_mult: float = 1.0,
        **options: Any,
    ) -> None:
        for name, part in (
            ('pseudo_labeller', pseudo_labeller),
            ('frequency_bias', frequency_bias),
        ):
            if part is not None:
                raise InputError(
                    f'Seq2Seq-RL takes no {name}: it scores a pair given the triplets before it, '
                    f'so a pair has no logits of its own. Set model.{name}=None.'
                )
        super().__init__(**options)
        self.lr_mult = lr_mult
