"""Lin et al., "GPS-Net: Graph Property Sensing Network for Scene Graph Generation" (CVPR 2020), in
the form of SHTUPLUS/PySGG."""

import torch
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.detections import decide_labels
from mmsgg.models.features import Features
from mmsgg.models.layers import ObjectInput, pair_linear
from mmsgg.models.layers.graph_input import GraphInput
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import sum_in_group
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch


def _rectified(input_dim: int, output_dim: int) -> nn.Module:
    return nn.Sequential(nn.Linear(input_dim, output_dim), nn.ReLU())


@MODELS.register_module()
class GPSNetHead(RelationHead):
    """Objects attend to each other along the pairs, with separate messages for each direction.

    Labels are refined in SGCls; in SGDet the detector's stand.

    Args:
        hidden_dim: Of the messages. Objects and pairs are four times as wide.
    """

    def __init__(
        self,
        spec: HeadSpec,
        steps: int = 2,
        hidden_dim: int = 512,
        context_dropout: float = 0.0,
        position_dim: int = 128,
    ) -> None:
        super().__init__()
        self.spec, wide = spec, 4 * hidden_dim
        objects = ObjectInput(spec.num_classes, spec.object_dim, spec.word_dim, position_dim)
        self.inputs = GraphInput(objects, spec.pair_dim, hidden_dim, wide, context_dropout)
        self.as_subject, self.as_object, self.as_pair = (
            _rectified(wide, hidden_dim) for _ in range(3)
        )
        self.score = _rectified(hidden_dim, 32)
        self.value = nn.Linear(wide, 2 * hidden_dim)
        self.message = nn.Sequential(
            nn.Linear(wide, hidden_dim),
            nn.LayerNorm(hidden_dim),
            nn.ReLU(),
            _rectified(hidden_dim, hidden_dim),
        )
        self.narrow = nn.ModuleList(_rectified(wide, hidden_dim) for _ in range(steps))
        self.widen = _rectified(hidden_dim, wide)
        self.roles, self.join = _rectified(wide, 2 * hidden_dim), nn.Linear(2 * hidden_dim, wide)
        self.classify = spec.build_classifier(wide)
        refines = spec.boxes_given and not spec.labels_given
        self.classify_objects = (
            nn.Linear(wide, with_background(spec.num_classes)) if refines else None
        )

    def floats_per_pair(self, pair_dim: int) -> int:
        return 5 * self.classify.in_features

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        labels = batch.labels if self.spec.labels_given else features.class_probs[:, :-1].argmax(1)
        assert labels is not None
        objects, relations = self.inputs(batch, features, pairs, labels)
        keys = self.as_pair(relations)
        for narrow in self.narrow:
            objects = self.widen(
                self.message(self.pass_messages(objects, keys, pairs)) + narrow(objects)
            )
        ends = pair_linear(self.join, *self.roles(objects).chunk(2, dim=1))(pairs)
        logits = self.classify(relations + ends.relu())
        if self.classify_objects is None:
            return HeadOutput(logits, labels)
        object_logits = self.classify_objects(objects)
        return HeadOutput(logits, decide_labels(batch, object_logits, self.spec), object_logits)

    def pass_messages(self, objects: Tensor, keys: Tensor, pairs: Tensor) -> Tensor:
        """Return [sum_j A_ij v_j, sum_j A_ji v_j], with A a softmax over a subject's pairs."""
        (i, j), n = pairs.unbind(1), len(objects)
        product = self.as_subject(objects).index_select(0, i) * self.as_object(
            objects
        ).index_select(0, j)
        scores = self.score(product * keys).mean(1).float()
        highest = scores.new_zeros(n).scatter_reduce_(0, i, scores.detach(), 'amax')
        weights = (scores - highest[i]).exp()
        weights = (weights / sum_in_group(i, weights, n).index_select(0, i))[:, None]
        values = self.value(objects)
        messages = [
            sum_in_group(to, weights * values.index_select(0, by), n) for to, by in ((i, j), (j, i))
        ]
        return torch.cat(messages, dim=1)
