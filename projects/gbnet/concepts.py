"""GB-Net's concept graph, built from the training split, and its bridges to an image's nodes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.layers import PredicateTable, WordTable
from mmsgg.models.layers.frequency_bias import triplet_counts
from mmsgg.models.relation_heads import HeadSpec
from mmsgg.models.segments import sum_in_group

# The concepts to which a node is bridged, and to which a concept is linked by its name.
NEAREST = 5


class ConceptGraph(nn.Module):
    """Fixed word vectors of the classes and the predicates, and fixed edges among them.

    A table of edges is (types, receivers, senders). Background has a node, but no edges.
    """

    class_to_class: Tensor
    class_to_predicate: Tensor
    predicate_to_class: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.classes = WordTable(spec.num_classes, spec.word_dim).requires_grad_(False)
        self.predicates = PredicateTable(spec.num_predicates, spec.word_dim).requires_grad_(False)
        counts = triplet_counts(spec.statistics)
        both, by_role = counts.sum(2), torch.stack([counts.sum(1), counts.sum(0)])
        for name, table in (
            ('class_to_class', torch.stack([both.T, both])),
            ('class_to_predicate', by_role.mT),
            ('predicate_to_class', by_role),
        ):
            receiver_given_sender = table / table.sum(1, keepdim=True).clamp(min=1)
            self.register_buffer(name, _normalised(receiver_given_sender), persistent=False)

    def edges(self) -> tuple[list[Tensor], list[Tensor]]:
        """Return the edges into classes and into predicates: each from classes, then predicates."""
        among_classes = torch.cat([self.class_to_class, _by_name(self.classes.weight)])
        return (
            [among_classes, self.predicate_to_class],
            [self.class_to_predicate, _by_name(self.predicates.weight)],
        )


def _by_name(vectors: Tensor) -> Tensor:
    unit = F.normalize(vectors[:-1])
    cosines = (unit @ unit.T).fill_diagonal_(0).clamp(min=0)
    values, nearest = cosines.topk(min(NEAREST, len(unit)))
    return _normalised(torch.zeros_like(cosines).scatter_(1, nearest, values)[None])


def _normalised(edges: Tensor) -> Tensor:
    """Cap each receiver's total weight at 1, and add background."""
    return F.pad(edges / edges.sum(2, keepdim=True).clamp(min=1), (0, 1, 0, 1))


class Bridge:
    """Links each of k nodes to its five most probable concepts, in its image's copy of them.

    Args:
        probs: (k, K + 1) over the concepts, with background last.
        images: (k,) the image of each node, out of ``count``.
    """

    def __init__(self, probs: Tensor, images: Tensor, count: int) -> None:
        self.shape = count, probs.size(1)
        weights, concepts = probs[:, :-1].topk(min(NEAREST, probs.size(1) - 1))
        self.weights = weights[..., None]
        self.rows = (images[:, None] * probs.size(1) + concepts).flatten()

    def to_nodes(self, messages: Tensor) -> Tensor:
        """From the concepts' (B, K + 1, D) messages to their (k, D) weighted sums."""
        sent = messages.flatten(0, 1).index_select(0, self.rows)
        return (self.weights * sent.unflatten(0, self.weights.shape[:2])).sum(1)

    def to_concepts(self, messages: Tensor) -> Tensor:
        """From the nodes' (k, D) messages to (B, K + 1, D), with total weights capped at 1."""
        sent = self.weights * F.pad(messages, (0, 1), value=1)[:, None]
        sums = sum_in_group(self.rows, sent.flatten(0, 1), self.shape[0] * self.shape[1])
        return (sums[:, :-1] / sums[:, -1:].clamp(min=1)).unflatten(0, self.shape)
