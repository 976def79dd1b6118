"""Text vectors of a vocabulary's names, which let a model read names that it has never seen."""

import zlib
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names


class NameVectors(nn.Module):
    """A frozen (N, dim) table, whose rows a text encoder computes when they are first needed.

    A model file holds the rows of its own vocabulary, so only new names load the encoder.

    Args:
        kind: 'classes' or 'predicates'.
        encode: From k names to their (k, dim) vectors.
        source: The encoder's name. Saved rows of another encoder are computed again.
    """

    table: Tensor
    origin: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        kind: str,
        dim: int,
        encode: Callable[[list[str]], Tensor],
        source: str,
    ) -> None:
        super().__init__()
        self.kind, self.encode, self._complete = kind, encode, False
        self.names: Sequence[str] = getattr(vocabulary, kind)
        # A row of zeros has not been computed.
        self.register_buffer('table', torch.zeros(len(self.names), dim))
        self.register_buffer('origin', torch.tensor(zlib.crc32(source.encode())))
        self.register_load_state_dict_post_hook(_mark_unchecked)

    def forward(self) -> Tensor:
        """Return the (N, dim) vectors."""
        if not self._complete and (rows := (~self.table.any(1)).nonzero()[:, 0].tolist()):
            with torch.no_grad(), torch.autocast(self.table.device.type, enabled=False):
                names = [self.names[row].replace('_', ' ') for row in rows]
                self.table[rows] = self.encode(names).to(self.table)
        self._complete = True
        return self.table


class NameWeights(NameVectors):
    """A trained (C, dim) table for the classes. Its rows are kept by name; a new name has zeros."""

    def __init__(self, vocabulary: Vocabulary, dim: int) -> None:
        super().__init__(vocabulary, 'classes', dim, lambda names: torch.zeros(len(names), dim), '')
        zeros = self.table
        del self.table
        self.table = nn.Parameter(zeros)

    def forward(self) -> Tensor:
        """Return the (C, dim) weights."""
        return self.table


def _mark_unchecked(module: NameVectors, _: object) -> None:
    module._complete = False


def with_own_names(
    model: nn.Module, weights: dict[str, Tensor], saved: Vocabulary
) -> dict[str, Tensor]:
    """Return ``weights``, of a model with the vocabulary ``saved``, for ``model``'s own names."""
    # The detector may be another, or none.
    tables = {key.removesuffix('.origin') for key in weights if key.endswith('.origin')}
    own = {key: value for key, value in weights.items() if key.rpartition('.')[0] not in tables}
    for prefix, part in model.named_modules():
        if isinstance(part, NameVectors):
            own |= part.state_dict(prefix=f'{prefix}.')
            if prefix in tables and weights[f'{prefix}.origin'] == part.origin.cpu():
                rows = torch.from_numpy(find_names(part.names, getattr(saved, part.kind)))
                # The row -1, of a new name, is then zeros.
                own[f'{prefix}.table'] = F.pad(weights[f'{prefix}.table'], (0, 0, 0, 1))[rows]
    return own
