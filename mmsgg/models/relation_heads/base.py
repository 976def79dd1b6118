from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..features import Features


@dataclass(frozen=True)
class HeadOutput:
    """The predictions of a relation head for n objects and m pairs.

    Attributes:
        predicate_logits: (m, P + 1), background last.
        object_labels: (n,) the object classes on which those logits are conditioned; never
            background.
        object_logits: (n, C + 1), or None if the head keeps the given or the detector's labels.
        losses: The head's own extra losses. Their names contain 'loss'.
        open_pairs: (m,) mask of the pairs that may be pseudo-labelled, if a neck decides that.
        label_losses: A function from the pairs' (m,) training labels to further losses.
        relation_features: (m, relation_dim). The model adds them where something reads them.
    """

    predicate_logits: Tensor
    object_labels: Tensor
    object_logits: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)
    open_pairs: Tensor | None = None
    label_losses: Callable[[Tensor], dict[str, Tensor]] | None = None
    relation_features: Tensor | None = None


class RelationHead(nn.Module):
    """Maps objects and pairs to logits. Sampling, priors, losses and ranking are the model's.

    Name its last layer ``classify``. That layer's input is the relation features, which PCPL and
    NICE work on and the inferencer returns.
    """

    #: Whether ``forward`` traces for any number of objects, as an export to ONNX needs.
    exportable = False
    #: The most boxes of one image that it scores in a bearable time, if memory is not the limit.
    max_boxes: int | None = None

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Score (m, 2) pairs of subject and object; the batch has at least one object.

        ``batch.labels`` is set where labels are given and in training, and is None otherwise.
        In SGDet training, a head that predicts labels meets background among them.
        """
        raise NotImplementedError

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return how many values it holds at once for each pair at prediction, besides the logits.

        The default allows for a few tensors as wide as the pair features. A head that takes its
        pairs through ``in_chunks`` holds none.
        """
        return 5 * pair_dim

    def last_layers(self) -> list[nn.Module]:
        """Return the layers that fine-tuning trains; by default the classifier alone."""
        return [self._classifier()]

    @property
    def relation_dim(self) -> int:
        """The width of the relation features, which are the input of ``classify``."""
        layers: Iterator[Any] = self._classifier().modules()
        return next(layer.in_features for layer in layers if hasattr(layer, 'in_features'))

    @contextmanager
    def recording(self) -> Iterator[list[Tensor]]:
        """Yield a list that collects the relation features, one chunk of pairs after another."""
        chunks: list[Tensor] = []
        with self._classifier().register_forward_pre_hook(lambda _, given: chunks.append(given[0])):
            yield chunks

    def _classifier(self) -> nn.Module:
        if not isinstance(layer := getattr(self, 'classify', None), nn.Module):
            raise InputError(
                'Relation features and fine-tuning need a head with a layer `classify`, and '
                f'{type(self).__name__} has none.'
            )
        return layer
