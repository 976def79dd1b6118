"""Zellers et al., "Neural Motifs: Scene Graph Parsing with Global Context" (CVPR 2018), in the
form that Scene-Graph-Benchmark.pytorch and ST-SGG use."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..background import best_foreground, with_background
from ..features import Features
from ..layers import Chains, HighwayLSTMCell, ObjectInput, WordTable
from .base import PAIR_CHUNK, HeadOutput, HeadSpec, RelationHead


@MODELS.register_module()
class MotifHead(RelationHead):
    """Reads each image's objects from right to left with two bidirectional LSTMs.

    The first gives the context from which labels are decoded; the second, which sees those labels,
    gives the subject and object halves of every pair. The default widths are the paper's.

    Args:
        decoder_dropout: On the label decoder's state.
        context_dropout: On the inputs of both LSTMs and on the final context. The paper has none;
            without it, the LSTMs learn a small dataset by heart.
    """

    def __init__(
        self,
        spec: HeadSpec,
        hidden_dim: int = 512,
        position_dim: int = 128,
        decoder_dropout: float = 0.2,
        context_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.object_input = ObjectInput(
            spec.num_classes, spec.object_dim, spec.word_dim, position_dim
        )
        self.object_context = _Context(self.object_input.dim, hidden_dim)
        self.decoder = None
        if not spec.labels_given:
            self.decoder = _LabelDecoder(
                spec, self.object_input.dim + hidden_dim, hidden_dim, decoder_dropout
            )
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.edge_context = _Context(spec.word_dim + spec.object_dim + hidden_dim, hidden_dim)
        self.dropout = nn.Dropout(context_dropout)
        self.roles = nn.Linear(hidden_dim, 2 * hidden_dim)
        self.join = nn.Linear(2 * hidden_dim, spec.pair_dim)
        self.classify = nn.Linear(spec.pair_dim, with_background(spec.num_predicates))

        nn.init.normal_(self.roles.weight, std=10 / hidden_dim**0.5)
        nn.init.xavier_normal_(self.join.weight)
        nn.init.xavier_normal_(self.classify.weight)
        for layer in (self.roles, self.join, self.classify):
            nn.init.zeros_(layer.bias)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        chains = Chains(batch, keys=batch.boxes[:, 0] + batch.boxes[:, 2])
        inputs = chains.pack(self.object_input(batch, features))
        context = self.object_context(chains, self.dropout(inputs))
        labels = None if batch.labels is None else chains.pack(batch.labels)
        object_logits = None
        if self.decoder is not None:
            logits, labels = self.decoder(chains, torch.cat([inputs, context], dim=1), labels)
            object_logits = chains.unpack(logits)
        assert labels is not None
        inputs = torch.cat([self.words(labels), chains.pack(features.objects), context], dim=1)
        edges = chains.unpack(self.edge_context(chains, self.dropout(inputs)))
        return HeadOutput(
            self._read_out(edges, features, pairs), chains.unpack(labels), object_logits
        )

    def _read_out(self, edges: Tensor, features: Features, pairs: Tensor) -> Tensor:
        # `join` is linear, so its halves apply once per object instead of once per pair.
        halves, weights = (
            self.roles(self.dropout(edges)).chunk(2, dim=1),
            self.join.weight.chunk(2, dim=1),
        )
        subjects = F.linear(halves[0], weights[0], self.join.bias)
        objects = F.linear(halves[1], weights[1])
        logits = []
        for chunk in pairs.tensor_split(1 + len(pairs) // PAIR_CHUNK):
            joined = subjects.index_select(0, chunk[:, 0]) + objects.index_select(0, chunk[:, 1])
            logits.append(self.classify(joined * features.of_pairs(chunk)))
        return torch.cat(logits)


class _Context(nn.Module):
    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_dim, hidden_dim, bidirectional=True)
        self.output = nn.Linear(2 * hidden_dim, hidden_dim)

    def forward(self, chains: Chains, packed: Tensor) -> Tensor:
        return self.output(chains.run(self.lstm, packed))


class _LabelDecoder(nn.Module):
    """Labels objects one after another, each given the label before it, all images at once."""

    def __init__(self, spec: HeadSpec, input_dim: int, hidden_dim: int, dropout: float) -> None:
        super().__init__()
        self.cell = HighwayLSTMCell(hidden_dim)
        self.project = nn.Linear(input_dim, self.cell.input_width)
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.start = nn.Parameter(torch.randn(1, spec.word_dim))
        self.project_word = nn.Linear(spec.word_dim, self.cell.input_width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(hidden_dim, with_background(spec.num_classes))

    def forward(
        self, chains: Chains, inputs: Tensor, truth: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return logits and labels in packed order. Labels are ``truth`` if given, else greedy."""
        state = memory = inputs.new_zeros(chains.steps[0], self.cell.hidden_dim)
        # One dropout mask serves all steps of an image.
        mask = self.dropout(torch.ones_like(state))
        words = self.start.expand(len(state), -1)
        given = None if truth is None else truth.split(chains.steps)
        logits, labels = [], []
        for step, projected in enumerate(self.project(inputs).split(chains.steps)):
            k = len(projected)
            state, memory = self.cell(
                projected + self.project_word(words[:k]), state[:k], memory[:k]
            )
            state = state * mask[:k]
            logits.append(self.classify(state))
            labels.append(best_foreground(logits[-1])[1] if given is None else given[step])
            words = self.words(labels[-1])
        return torch.cat(logits), torch.cat(labels)
