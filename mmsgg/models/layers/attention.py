from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEADS = 8
# Finite, so that an image without tokens gives numbers and not NaN.
MASKED = -1e4
# Entries of the attention bias that exist at one time.
BIAS_ENTRIES = 2**24


class Attention(nn.Module):
    """Post-norm transformer layers without positions, within each group of a flat batch.

    torch's own layer ties the width of the attention to the model's, and needs the whole bias.
    """

    def __init__(
        self, layers: int, width: int, attention_width: int, feedforward: int, dropout: float
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _Layer(width, attention_width, feedforward, dropout) for _ in range(layers)
        )

    def forward(
        self,
        tokens: Tensor,
        places: tuple[Tensor, Tensor],
        shape: tuple[int, int],
        bonus: Callable[[slice], Tensor] | None = None,
    ) -> Tensor:
        """Return new (k, width) tokens.

        Args:
            places: (k,) the group of each token, and (k,) its slot in it.
            shape: The number of groups B, and of slots T.
            bonus: Maps a slice of query slots to the (B, slice, T) bias on their attention logits.
        """
        padding = tokens.new_full(shape, MASKED).index_put_(places, tokens.new_zeros(()))[:, None]

        def attend(queries: Tensor, keys: Tensor, values: Tensor, dropout: float) -> Tensor:
            def padded(flat: Tensor) -> Tensor:
                table = flat.new_zeros(*shape, flat.size(1)).index_put_(places, flat)
                return table.unflatten(2, (HEADS, -1)).transpose(1, 2)

            queries, keys, values = map(padded, (queries, keys, values))
            step, results = max(BIAS_ENTRIES // max(shape[0] * shape[1], 1), 1), []
            for start in range(0, max(shape[1], 1), step):
                rows = slice(start, start + step)
                bias = (padding if bonus is None else padding + bonus(rows))[:, None].to(keys.dtype)
                results.append(
                    F.scaled_dot_product_attention(queries[:, :, rows], keys, values, bias, dropout)
                )
            return torch.cat(results, dim=2).transpose(1, 2).flatten(2)[places]

        for layer in self.layers:
            tokens = layer(tokens, attend)
        return tokens


class _Layer(nn.Module):
    def __init__(self, width: int, attention_width: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * attention_width)
        self.output = nn.Linear(attention_width, width)
        self.feedforward = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(inplace=True), nn.Linear(feedforward, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, attend: Callable[..., Tensor]) -> Tensor:
        """Apply ``attend`` and the feed-forward network to (k, width) tokens, with post-norm."""
        attended = attend(*self.project(tokens).chunk(3, dim=1), self.dropout.p * self.training)
        tokens = self.first_norm(tokens + self.dropout(self.output(attended)))
        return self.second_norm(tokens + self.dropout(self.feedforward(tokens)))
