"""Li et al., "Bipartite Graph Network with Adaptive Message Passing for Unbiased Scene Graph
Generation" (CVPR 2021), in the form that ST-SGG uses."""

from typing import Any

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..background import best_foreground, with_background
from ..features import Features
from ..layers import ObjectInput
from ..layers.graph_input import GraphInput
from ..layers.messages import MessageStep
from ..necks import Edges, Graph, Neck
from ..pairs import annotated_predicates
from ..spec import HeadSpec
from .base import HeadOutput, RelationHead

# A pair with an end less certain than this sends messages, but takes none.
MIN_SCORE = 0.03


@MODELS.register_module()
class BGNNHead(RelationHead):
    """Passes gated messages between objects and pairs, along edges that a neck weighs.

    Every round starts again from the inputs, with the same steps and a neck of its own. An earlier
    round only informs the next one's neck, and so needs no gradient. Labels are refined in SGCls;
    in SGDet the detector's stand.

    Args:
        neck: Supplied by the model, from ``model.neck``. Without one, all edges weigh the same.
        hidden_dim: Of the states. The inputs are four times as wide.
        context_dropout: On the objects' inputs. The paper has none.
    """

    def __init__(
        self,
        spec: HeadSpec,
        neck: dict[str, Any] | None = None,
        hidden_dim: int = 512,
        position_dim: int = 128,
        position_momentum: float = 0.05,
        context_dropout: float = 0.0,
        rounds: int = 3,
        steps: int = 3,
    ) -> None:
        super().__init__()
        self.spec, wide = spec, 4 * hidden_dim
        objects = ObjectInput(
            spec.num_classes, spec.object_dim, spec.word_dim, position_dim, position_momentum
        )
        self.inputs = GraphInput(objects, spec.pair_dim, hidden_dim, wide, context_dropout)
        self.reduce_objects, self.reduce_pairs = (
            nn.Sequential(nn.Linear(wide, hidden_dim), nn.ReLU()) for _ in range(2)
        )
        self.steps = nn.ModuleList(MessageStep(hidden_dim) for _ in range(steps))
        shared = dict(spec=spec, hidden_dim=hidden_dim)
        self.necks = nn.ModuleList(
            MODELS.build(neck, default_args=dict(shared, input_dim=hidden_dim if i else wide))
            for i in range(rounds if neck else 0)
        )
        self.classify = nn.Linear(hidden_dim, with_background(spec.num_predicates))
        self.classify_objects = None
        if spec.boxes_given and not spec.labels_given:
            self.classify_objects = nn.Linear(hidden_dim, with_background(spec.num_classes))

    def arrange(self, features: Features, pairs: Tensor) -> tuple[Tensor, list[int]]:
        """Return the (m,) order in which the steps take the pairs, and the sizes of its runs."""
        return torch.arange(len(pairs), device=pairs.device), [len(pairs)]

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        order, groups = self.arrange(features, pairs)
        pairs, back = pairs[order], order.argsort()
        scores, labels = features.class_probs[:, :-1].max(1)
        if self.spec.labels_given:
            assert batch.labels is not None
            labels = batch.labels
        objects, relations = self.inputs(batch, features, pairs, labels)
        start = self.reduce_objects(objects), self.reduce_pairs(relations)
        listening = None if self.spec.labels_given else (scores[pairs] > MIN_SCORE).all(1, True)
        annotated = None
        if batch.relations is not None:
            annotated = annotated_predicates(batch, pairs, self.spec.num_predicates)

        ones, losses = torch.ones_like(pairs[:, 0], dtype=torch.float32), []
        edges = Edges(ones, ones)
        necks: list[Neck | None] = [*self.necks] or [None]
        steps: list[Any] = [(step, step.runs(groups)) for step in self.steps]  # type: ignore[operator]
        # Every round's first step sends the same.
        first = [step.send(*start, pairs, runs) for step, runs in steps[:1]]
        for neck in necks:
            if neck is not None:
                states = objects.detach(), relations.detach()
                edges = neck(Graph(batch, features, pairs, *states, annotated))
                losses += [] if edges.loss is None else [edges.loss]
            with torch.set_grad_enabled(torch.is_grad_enabled() and neck is necks[-1]):
                objects, relations = start
                shares = edges.shares(pairs, len(objects))
                for number, (step, runs) in enumerate(steps):
                    sent, heard = step.send(objects, relations, pairs, runs) if number else first[0]
                    objects = step.receive(objects, sent, pairs, shares)
                    relations = heard if listening is None else heard.where(listening, relations)
            # Autocast would reuse the weights that it has just cast without their gradients.
            torch.clear_autocast_cache()

        logits, object_logits = self.classify(relations.index_select(0, back)), None
        if self.classify_objects is not None:
            object_logits = self.classify_objects(objects)
            labels = best_foreground(object_logits)[1]
        elif torch.is_grad_enabled():
            # Nothing reads the last object states, but DDP needs a gradient for every weight.
            logits = logits + 0 * objects[0, 0]
        extra = {'loss_neck': torch.stack(losses).sum()} if losses else {}
        open_pairs = None if edges.open_pairs is None else edges.open_pairs[back]
        return HeadOutput(logits, labels, object_logits, extra, open_pairs)
