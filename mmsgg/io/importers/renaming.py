"""Moving weights to other names."""

import re
from collections.abc import Iterable

from torch import Tensor

Weights = dict[str, Tensor]
#: A pattern for the start of a name, and what replaces it; None for a tensor that nothing reads.
Renames = Iterable[tuple[str, str | None]]


def take(weights: Weights, renames: Renames) -> Weights:
    """Remove the tensors whose names fit a pattern, and return them under their new names.

    The first pattern that fits applies. A replacement may refer to its groups.
    """
    taken = {}
    for pattern, start in renames:
        for found in list(filter(None, map(re.compile(pattern).match, weights))):
            value = weights.pop(found.string)
            if start is not None:
                taken[found.expand(start) + found.string[found.end() :]] = value
    return taken
