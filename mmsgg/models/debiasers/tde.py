"""Tang et al., "Unbiased Scene Graph Generation from Biased Training" (CVPR 2020)."""

from collections.abc import Callable

from torch import Tensor

from mmsgg.registry import MODELS
from mmsgg.utils import InputError

from ..layers.causal import Cause
from ..relation_heads import HeadOutput, RelationHead
from ..spec import HeadSpec
from .base import PredictionDebiaser, ScoredPairs


@MODELS.register_module()
class TDE(PredictionDebiaser):
    """Predicts with the total direct effect: the logits minus those for mean inputs.

    The head marks those inputs with :class:`Cause` layers. Whatever it adds to its logits without
    passing one, and the frequency bias, cancel.

    Args:
        rate: The update rate of the running means of those inputs.
    """

    def __init__(self, task: str, rate: float = 0.0005) -> None:
        super().__init__(task)
        self.rate = rate

    def attach(self, head: RelationHead, spec: HeadSpec) -> None:
        """Find the head's ``Cause`` layers; raise ``InputError`` if it has none."""
        self.causes = [layer for layer in head.modules() if isinstance(layer, Cause)]
        if not self.causes:
            raise InputError(
                f'TDE needs a head that passes its inputs through Cause layers, and this '
                f'{type(head).__name__} has none. Motif and VCTree have them with causal=True.'
            )

    def step(self) -> None:
        """Update the running mean of each ``Cause`` layer."""
        for cause in self.causes:
            cause.update(self.rate)

    def correct(self, pairs: ScoredPairs, rerun: Callable[[], HeadOutput]) -> Tensor:
        """Subtract the counterfactual logits, from a second pass with the mean inputs."""
        try:
            self._remove(True)
            return pairs.logits - rerun().predicate_logits
        finally:
            self._remove(False)

    def _remove(self, removed: bool) -> None:
        for cause in self.causes:
            cause.removed = removed
