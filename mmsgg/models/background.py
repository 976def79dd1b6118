"""The one place that knows where background is.

As in mmdet, labels are 0-based and background is the label after the last class. Logits over K
classes, of objects or of predicates, therefore have K + 1 columns with background last.
"""

from torch import Tensor

# In place of a predicate: the pair is related, but is trained neither so nor as background.
IGNORED = -1


def with_background(num_classes: int) -> int:
    """Return the number of logits for ``num_classes`` foreground classes."""
    return num_classes + 1


def background_label(num_classes: int) -> int:
    """Return the label of the background class, which follows the last foreground class."""
    return num_classes


def foreground_probs(logits: Tensor) -> Tensor:
    """Take the float32 softmax of (m, K + 1) logits, and drop background without renormalising."""
    return logits.float().softmax(-1)[..., :-1]


def best_foreground(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (m,) probability and (m,) label of each row's best foreground class."""
    scores, labels = foreground_probs(logits).max(-1)
    return scores, labels
