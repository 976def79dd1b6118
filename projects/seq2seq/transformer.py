"""A transformer decoder that keeps its keys and values, which torch's own does not."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.layers.attention import HEADS
from projects.common import mlp

# By name: the (2, B, heads, tokens, width) keys and values that a layer has computed so far.
Cache = dict[str, Tensor]


def _heads(tokens: Tensor, parts: int) -> Tensor:
    """From (B, T, parts * H) to (parts, B, heads, T, H / heads)."""
    return tokens.unflatten(2, (parts, HEADS, -1)).permute(2, 0, 3, 1, 4)


class DecoderLayer(nn.Module):
    """Causal attention, attention to the objects and a feed-forward network, with post-norm."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.own, self.own_output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.query, self.memory = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.memory_output = nn.Linear(width, width)
        self.feedforward = mlp(width, 2 * width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, memory: Tensor, padding: Tensor, cache: Cache) -> Tensor:
        """Return new (B, T, H) tokens.

        Args:
            memory: (B, N, H) the encoded objects.
            padding: (B, N) the bias that hides the slots without an object.
            cache: Empty for the start of a sequence. After that, it goes on by one token a call.
        """
        own, first = _heads(self.own(tokens), 3), not cache
        if first:
            cache.update(own=own[1:], memory=_heads(self.memory(memory), 2))
        else:
            cache['own'] = torch.cat([cache['own'], own[1:]], dim=3)
        keys, values = cache['own']
        attended = F.scaled_dot_product_attention(own[0], keys, values, is_causal=first)
        tokens = self._add(0, tokens, self.own_output(attended.transpose(1, 2).flatten(2)))
        queries, (keys, values) = _heads(self.query(tokens), 1)[0], cache['memory']
        bias = padding[:, None, None].to(queries.dtype)
        attended = F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        tokens = self._add(1, tokens, self.memory_output(attended.transpose(1, 2).flatten(2)))
        return self._add(2, tokens, self.feedforward(tokens))

    def _add(self, index: int, tokens: Tensor, change: Tensor) -> Tensor:
        return self.norms[index](tokens + self.dropout(change))
