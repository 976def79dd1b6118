"""From logits to each image's ranked triplets."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mmsgg.evaluation.open_images import PREDICATES_PER_PAIR
from mmsgg.structures import SceneGraph
from mmsgg.structures.batch import Batch

from ..background import background_label, best_foreground, foreground_probs
from ..detections import class_boxes
from ..segments import rank_in_group


def object_graphs(batch: Batch, labels: Tensor, scores: Tensor) -> list[SceneGraph]:
    """Return one graph without relations per image, from each object's (n,) label and score."""
    cuts = np.cumsum(batch.counts)[:-1]
    columns = (
        np.split(x.cpu().numpy(), cuts) for x in (class_boxes(batch, labels), labels, scores)
    )
    no_rows, no_scores = np.empty((0, 3), np.int32), np.empty(0, np.float32)
    return [SceneGraph(b, c, no_rows, s, no_scores) for b, c, s in zip(*columns, strict=True)]


def rank_graphs(
    batch: Batch, labels: Tensor, scores: Tensor, pairs: Tensor, logits: Tensor, top_k: int
) -> list[SceneGraph]:
    """Return one graph per image, with its triplets sorted from the best down.

    A triplet's score is subject score x object score x predicate probability. Kept are the
    ``top_k`` best triplets and the two best of each of the ``top_k`` best pairs: all that a metric
    at ``top_k`` can look at, with or without the graph constraint.

    Args:
        labels: (n,) class of each object.
        scores: (n,) confidence in that class.
        pairs: (m, 2) subject and object.
        logits: (m, P + 1).
    """
    images, weights = batch.images[pairs[:, 0]], scores[pairs].prod(1)
    places = rank_in_group(images, weights * best_foreground(logits)[0])
    # The best triplets all belong to the best pairs, so a (B, top_k, P) table holds them.
    best = (places < top_k).nonzero()[:, 0]
    slots = images[best], places[best]
    probs = foreground_probs(logits[best]) * weights[best, None]
    table = probs.new_full((len(batch.counts), top_k, probs.size(1)), -1).index_put_(slots, probs)
    ends = pairs.new_zeros(len(batch.counts), top_k, 2)
    ends[slots] = pairs[best] - batch.starts[images[best], None]

    keep = torch.zeros_like(table, dtype=torch.bool)
    keep.scatter_(2, table.topk(min(PREDICATES_PER_PAIR, table.size(2))).indices, True)
    keep.flatten(1).scatter_(1, table.flatten(1).topk(top_k).indices, True)
    image, place, predicate = (keep & (table >= 0)).nonzero().unbind(1)
    values = table[image, place, predicate].cpu().numpy()
    rows = torch.column_stack([image, ends[image, place], predicate]).int().cpu().numpy()

    order = np.lexsort((-values, rows[:, 0]))
    cuts = np.searchsorted(rows[:, 0], np.arange(1, len(batch.counts)))
    triplets = zip(np.split(rows[order, 1:], cuts), np.split(values[order], cuts), strict=True)
    return [
        replace(graph, relations=own, relation_scores=own_scores)
        for graph, (own, own_scores) in zip(
            object_graphs(batch, labels, scores), triplets, strict=True
        )
    ]


def rank_given_pairs(
    batch: Batch, labels: Tensor, pairs: Tensor, logits: Tensor, related: Tensor, top_k: int
) -> list[SceneGraph]:
    """Like :func:`rank_graphs`, but for the (r, 2) ``related`` pairs alone, none of which is cut.

    A triplet's score is the predicate's probability given that the pair is related.
    """
    asked = torch.isin(*(own[:, 0] * len(labels) + own[:, 1] for own in (pairs, related)))
    pairs, logits = pairs[asked], logits[asked]
    logits[:, background_label(logits.size(1) - 1)] = -torch.inf
    most = int(batch.images[related[:, 0]].bincount().max())
    certain = torch.ones_like(labels, dtype=torch.float32)
    return rank_graphs(batch, labels, certain, pairs, logits, max(top_k, most))
