"""Reading and emitting sequences of triplets."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.background import background_label, with_background
from mmsgg.models.relation_heads import HeadSpec

from .transformer import Cache, DecoderLayer

PREDICATE_DIM = 32


class Scene(NamedTuple):
    """What stays the same while the m pairs of B images are decoded.

    Attributes:
        memory: (B, N, H) the encoded objects.
        padding: (B, N) the attention bias that hides the slots without an object.
        images: (m,) the image of each pair.
        ends: (m + 1, D) the inputs of each pair's subject and object; zeros for no pair.
        hidden: (m, K) the pair's part of the classifier's hidden layer.
        bias: (m, P + 1) on the logits.
        confidence: (m,) the log of the product of the two object scores.
    """

    memory: Tensor
    padding: Tensor
    images: Tensor
    ends: Tensor
    hidden: Tensor
    bias: Tensor
    confidence: Tensor


class Sequences(NamedTuple):
    """The (B, T) pair rows and predicates of each image's triplets. Past its end, the row is m."""

    rows: Tensor
    predicates: Tensor

    def steps(self, pairs: int) -> Tensor:
        """Return (m,) the step at which each of the ``pairs`` comes, or T if it never does."""
        length = self.rows.size(1)
        steps = torch.arange(length, device=self.rows.device).expand_as(self.rows)
        return self.rows.new_full((pairs + 1,), length).index_put_((self.rows,), steps)[:-1]


class TripletDecoder(nn.Module):
    """Scores the pairs, given the triplets so far."""

    def __init__(
        self,
        spec: HeadSpec,
        ends_dim: int,
        width: int,
        pair_width: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.start = background_label(spec.num_predicates)
        self.predicates = nn.Embedding(with_background(spec.num_predicates), PREDICATE_DIM)
        self.token = nn.Sequential(
            nn.Dropout(2 * dropout),
            nn.Linear(ends_dim + PREDICATE_DIM, width),
            nn.ReLU(),
            nn.Dropout(2 * dropout),
            nn.Linear(width, width),
        )
        self.layers = nn.ModuleList(DecoderLayer(width, dropout) for _ in range(layers))
        self.output = nn.Sequential(nn.Dropout(2 * dropout), nn.Linear(width, pair_width))
        self.activate = nn.Sequential(nn.ReLU(), nn.Dropout(2 * dropout))
        self.classify = spec.build_classifier(pair_width)

    def read(self, scene: Scene, sequences: Sequences) -> Tensor:
        """Return (B, T + 1, K) states, of which the t-th has seen the first t triplets."""
        rows = F.pad(sequences.rows, (1, 0), value=len(scene.images))
        predicates = F.pad(sequences.predicates, (1, 0), value=self.start)
        return self._states(scene, Sequences(rows, predicates), [{} for _ in self.layers])

    def score(self, scene: Scene, states: Tensor) -> Tensor:
        """Return the (m, P + 1) logits of all pairs, given a (m, K) state for each."""
        return self.classify(self.activate(scene.hidden + states)) + scene.bias

    def log_scores(self, scene: Scene, rows: Tensor, states: Tensor) -> Tensor:
        """Return the (k, T, P) log triplet scores of k pair ``rows``, under (B, T, K) states."""
        hidden = scene.hidden[rows, None] + states.index_select(0, scene.images[rows])
        # `forward` passes the hook that records one row of relation features for each pair.
        logits = self.classify.forward(hidden.relu_().flatten(0, 1)).unflatten(0, hidden.shape[:2])
        log_probs = (logits + scene.bias[rows, None]).float().log_softmax(2)
        return log_probs[..., :-1] + scene.confidence[rows, None, None]

    @torch.no_grad()
    def decode(self, scene: Scene, length: int, sample: bool = False) -> Sequences:
        """Emit up to ``length`` triplets for each image, and each pair at most once.

        Each is the best that remains or, with ``sample``, is drawn in proportion to its score.
        """
        m, none = (
            len(scene.images),
            scene.images.new_full((len(scene.memory), 1), len(scene.images)),
        )
        emitted = [Sequences(none, torch.full_like(none, self.start))]
        left, caches = torch.arange(m, device=none.device), [Cache() for _ in self.layers]
        while len(left) and len(emitted) <= length:
            scores = self.log_scores(scene, left, self._states(scene, emitted[-1], caches))[:, 0]
            if sample:  # the Gumbel-max trick
                scores = scores - torch.empty_like(scores).exponential_().log()
            (scores, guesses), images = scores.max(1), scene.images[left]
            best = scores.new_full((len(none),), -torch.inf).scatter_reduce_(
                0, images, scores, 'amax'
            )
            winners = left.where(scores == best[images], m)
            rows = none[:, 0].scatter_reduce(0, images, winners, 'amin')
            predicates = left.new_zeros(m + 1).index_copy_(0, left, guesses)[rows]
            emitted.append(Sequences(rows[:, None], predicates[:, None]))
            left = left[left != rows[images]]
        return Sequences(
            *(torch.cat(column, dim=1)[:, 1:] for column in zip(*emitted, strict=True))
        )

    def _states(self, scene: Scene, triplets: Sequences, caches: list[Cache]) -> Tensor:
        ends = F.embedding(triplets.rows, scene.ends)
        tokens = self.token(torch.cat([ends, self.predicates(triplets.predicates)], dim=2))
        for layer, cache in zip(self.layers, caches, strict=True):
            tokens = layer(tokens, scene.memory, scene.padding, cache)
        return self.output(tokens)
