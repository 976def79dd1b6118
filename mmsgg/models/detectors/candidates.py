"""From boxes that each have a score for every class, to detections of one class each."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from ..features.geometry import area, intersection, iou

# The probability of a class that a detection was not chosen for.
FLOOR = 1e-9
VOTING_IOU = 0.55


class Candidates(NamedTuple):
    """The n pairs of a box and a class that NMS has left of k boxes, the best first.

    Attributes:
        rows: (n,) the box of each among the k.
        labels: (n,) its class.
        scores: (n,) that box's score for that class.
        boxes: (n, 4) the weighted mean of the boxes that overlap it and have its class.
        votes: (n,) the weight of all those boxes, as a multiple of its own.
        within: (n, n) the share of each candidate's box that lies within each other's.
    """

    rows: Tensor
    labels: Tensor
    scores: Tensor
    boxes: Tensor
    votes: Tensor
    within: Tensor

    @classmethod
    def of(
        cls, boxes: Tensor, scores: Tensor, classes_per_box: int, nms_iou: float, limit: int
    ) -> Candidates:
        """Choose at most ``limit`` from (k, 4) boxes and their (k, C) scores."""
        values, labels = scores.topk(min(classes_per_box, scores.size(1)))
        rows = torch.arange(len(boxes), device=boxes.device).repeat_interleave(labels.size(1))
        # NMS takes quadratic time, so it sees only ten times as many as may stay.
        values, best = values.flatten().topk(min(10 * limit, len(rows)))
        rows, labels = rows[best], labels.flatten()[best]
        kept = batched_nms(boxes[rows], values, labels, nms_iou)[:limit]
        kept = kept[values[kept] > 1e3 * FLOOR]
        rows, labels, values, own = rows[kept], labels[kept], values[kept], boxes[rows[kept]]
        votes = (scores[:, labels] / values).T ** 2 * (iou(own[:, None], boxes) > VOTING_IOU)
        total = votes.sum(1) + FLOOR
        voted = (votes @ boxes + FLOOR * own) / total[:, None]
        within = area(intersection(own[:, None], own)) / area(own)[:, None].clamp(min=FLOOR)
        return cls(rows, labels, values, voted, total, within)

    def rivalry(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return each (n,) score as a share of the best of its class, and the best of its box."""
        return self.scores / scores.amax(0)[self.labels], self.scores / scores.amax(1)[self.rows]

    def nesting(self) -> Tensor:
        """Return (n,) how far each lies within a better one of its class, or encloses it."""
        shares = self.within.maximum(self.within.T) * (self.labels[:, None] == self.labels)
        return torch.column_stack([shares.tril(-1), 0 * self.scores]).amax(1)


def detection_logits(labels: Tensor, scores: Tensor, num_classes: int) -> Tensor:
    """Return (n, C + 1) logits whose softmax gives each detection its score, for its one class."""
    probs = scores.new_full((len(labels), num_classes), FLOOR)
    probs = probs.scatter(1, labels[:, None], scores[:, None] + FLOOR)
    return torch.column_stack([probs, (1 - scores).clamp(min=FLOOR)]).log()
