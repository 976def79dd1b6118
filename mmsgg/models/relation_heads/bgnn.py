"""Li et al., "Bipartite Graph Network with Adaptive Message Passing for Unbiased Scene Graph
Generation" (CVPR 2021), in the form that ST-SGG uses."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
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
from ..spec import HeadSpec
from ..task_modules.pairs import annotated_predicates, in_chunks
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
        hidden_dim: The width of the hidden states. The inputs are four times as wide.
        context_dropout: The dropout rate on the objects' inputs. The paper has none.
    """

    #: The layer that computes the first states of objects and pairs.
    graph_input = GraphInput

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
        self.inputs = self.graph_input(objects, spec.pair_dim, hidden_dim, wide, context_dropout)
        self.reduce_objects, self.reduce_pairs = (
            nn.Sequential(nn.Linear(wide, hidden_dim), nn.ReLU()) for _ in range(2)
        )
        self.steps = nn.ModuleList(MessageStep(hidden_dim) for _ in range(steps))
        shared = dict(spec=spec, hidden_dim=hidden_dim)
        self.necks = nn.ModuleList(
            MODELS.build(neck, default_args=dict(shared, input_dim=hidden_dim if i else wide))
            for i in range(rounds if neck else 0)
        )
        self.classify = spec.build_classifier(hidden_dim)
        self.classify_objects = None
        if spec.boxes_given and not spec.labels_given:
            self.classify_objects = nn.Linear(hidden_dim, with_background(spec.num_classes))

    def floats_per_pair(self, pair_dim: int) -> int:
        """Count three hidden states, which all pairs keep between message-passing steps."""
        return 3 * self.classify.in_features

    def detected(self, features: Features) -> tuple[Tensor, Tensor]:
        """Return each object's (n,) score and (n,) label, by the detector's best real class."""
        scores, labels = features.class_probs[:, :-1].max(1)
        return scores, labels

    def arrange(self, features: Features, pairs: Tensor) -> tuple[Tensor, list[int]]:
        """Return the (m,) order in which to process the pairs, and the number of each type.

        BGNN has one type of pair, so the order is unchanged.
        """
        return torch.arange(len(pairs), device=pairs.device), [len(pairs)]

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Run the rounds of message passing, and classify the pairs' final states."""
        order, groups = self.arrange(features, pairs)
        pairs, back = pairs[order], order.argsort()
        scores, labels = self.detected(features)
        if self.spec.labels_given:
            assert batch.labels is not None
            labels = batch.labels
        # Only the narrow states exist for all pairs at once; but a neck's loss needs one chunk.
        chunks = in_chunks(pairs) if batch.relations is None else (pairs,)
        annotated = None
        if batch.relations is not None:
            annotated = annotated_predicates(batch, pairs, self.spec.num_predicates)

        def weigh(neck: Neck | None, chunk: Tensor, objects: Tensor, relations: Tensor) -> Edges:
            if neck is None:
                return Edges(ones := torch.ones_like(chunk[:, 0], dtype=torch.float32), ones)
            return neck(
                Graph(batch, features, chunk, objects.detach(), relations.detach(), annotated)
            )

        necks: list[Any] = [*self.necks] or [None]
        objects, of_pairs = self.inputs.by_chunk(batch, features, labels)
        first_objects, first_relations, edges = self.reduce_objects(objects), [], []
        for chunk in chunks:
            first_relations.append(self.reduce_pairs(wide := of_pairs(chunk)))
            edges.append(weigh(necks[0], chunk, objects, wide))
        valid = None if self.spec.labels_given else scores > MIN_SCORE
        passing = _MessagePassing(self.steps, chunks, groups, first_objects, first_relations, valid)
        losses = []
        for following in [*necks[1:], None]:
            losses += [own.loss for own in edges if own.loss is not None]
            with torch.set_grad_enabled(torch.is_grad_enabled() and following is None):
                objects, relations = passing.run(edges)
            # Autocast would reuse the weights that it has just cast without their gradients.
            torch.clear_autocast_cache()
            if following is not None:
                edges = [weigh(following, chunk, objects, relations.pop(0)) for chunk in chunks]

        logits = torch.cat([self.classify(relations.pop(0)) for _ in chunks]).index_select(0, back)
        object_logits = None
        if self.classify_objects is not None:
            object_logits = self.classify_objects(objects)
            labels = best_foreground(object_logits)[1]
        elif torch.is_grad_enabled():
            # Nothing reads the last object states, but DDP needs a gradient for every weight.
            logits = logits + 0 * objects[0, 0]
        extra = {'loss_neck': torch.stack(losses).sum()} if losses else {}
        open_pairs = None if edges[0].open_pairs is None else edges[0].open_pairs[back]
        return HeadOutput(logits, labels, object_logits, extra, open_pairs)


class _MessagePassing:
    """The steps of one round, which can be run again from the same states under other edges.

    Args:
        chunks: The (m, 2) pairs, in pieces.
        groups: The sizes of the runs of pairs of one type, through all chunks.
        objects: (n, H) first states.
        relations: (k, H) first states for each chunk.
        valid: (n,) mask of the objects whose pairs take messages; None for all.
    """

    def __init__(
        self,
        steps: Any,
        chunks: Sequence[Tensor],
        groups: list[int],
        objects: Tensor,
        relations: list[Tensor],
        valid: Tensor | None,
    ) -> None:
        self.steps, self.chunks, self.objects, self.relations = steps, chunks, objects, relations
        self.valid = [None if valid is None else valid[chunk].all(1, True) for chunk in chunks]
        cuts, ends = np.cumsum([0, *map(len, chunks)]), np.cumsum([0, *groups])
        self.groups = [np.diff(ends.clip(*span)).tolist() for span in pairwise(cuts)]
        self.runs = [step.runs(self.groups[0]) for step in steps]
        # Every round's first step sends the same. For many pairs, that is too large to keep.
        self.first = None
        if len(chunks) == 1 and len(steps):
            self.first = steps[0].send(objects, relations[0], chunks[0], self.runs[0])

    def run(self, edges: Sequence[Edges]) -> tuple[Tensor, list[Tensor]]:
        """Return the last states of the objects and of each chunk, given each chunk's edges."""
        objects, relations = self.objects, list(self.relations)
        whole = Edges(torch.cat([e.weights for e in edges]), torch.cat([e.counts for e in edges]))
        shares = whole.shares(torch.cat(list(self.chunks)), len(objects))
        by_chunk = shares.split([len(chunk) for chunk in self.chunks], dim=1)
        for number, step in enumerate(self.steps):
            collected: Any = 0
            for k, (chunk, valid) in enumerate(zip(self.chunks, self.valid, strict=True)):
                if number == 0 and self.first is not None:
                    messages, updated = self.first
                else:
                    runs = step.runs(self.groups[k]) if k else self.runs[number]
                    messages, updated = step.send(objects, relations[k], chunk, runs)
                collected = collected + step.collect(messages, chunk, by_chunk[k], len(objects))
                relations[k] = updated if valid is None else updated.where(valid, relations[k])
            objects = step.receive(objects, collected)
        return objects, relations
