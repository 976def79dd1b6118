"""Lu et al., "Context-aware Scene Graph Generation with Seq2Seq Transformers" (ICCV 2021)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.background import foreground_probs
from mmsgg.models.features import Features
from mmsgg.models.features.geometry import BOX_CODE_DIM, PAIR_CODE_DIM, box_code, pair_code
from mmsgg.models.layers import WordTable, pair_linear
from mmsgg.models.layers.attention import MASKED, Attention
from mmsgg.models.layers.frequency_bias import triplet_counts
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.models.segments import rank_in_group, sum_in_group
from mmsgg.models.task_modules.pairs import annotated_predicates
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from .decoder import Scene, Sequences, TripletDecoder
from .policy_gradient import self_critical_loss

# Each emitted triplet scores at most this share of the one before it.
FALL = 0.999


@MODELS.register_module()
class Seq2SeqHead(RelationHead):
    """Emits triplets one by one, each given those before it. Their order is the ranking.

    Args:
        length: How many it emits for an image. The other pairs follow by their last scores.
        unseen_factor: On the odds of a predicate that training never has between the two classes.
        dropout: In the transformers. The layers around them have twice as much.
        reward_length: If not 0, training adds a policy gradient on the recall of so many triplets.
        mean_recall_share: The weight of mean recall in that reward; recall has the rest.
    """

    unseen: Tensor

    def __init__(
        self,
        spec: HeadSpec,
        hidden_dim: int = 256,
        pair_width: int = 128,
        encoder_layers: int = 4,
        decoder_layers: int = 2,
        dropout: float = 0.1,
        length: int = 100,
        unseen_factor: float = 1e-3,
        reward_length: int = 0,
        mean_recall_share: float = 0.5,
    ) -> None:
        super().__init__()
        if not spec.labels_given:
            raise InputError('Seq2SeqHead cannot label objects. Set model.refine_labels=False.')
        if not 0 < unseen_factor <= 1:
            raise InputError(f'Seq2SeqHead needs 0 < unseen_factor <= 1, not {unseen_factor}.')
        self.spec, self.length, self.unseen_bias = spec, length, math.log(unseen_factor)
        self.reward_length, self.mean_recall_share = reward_length, mean_recall_share
        self.register_buffer('unseen', triplet_counts(spec.statistics) == 0, persistent=False)
        self.words = WordTable(spec.num_classes, spec.word_dim)
        input_dim = BOX_CODE_DIM + spec.word_dim + spec.object_dim
        self.embed = nn.Linear(input_dim, hidden_dim)
        self.context = Attention(encoder_layers, hidden_dim, hidden_dim, 2 * hidden_dim, dropout)
        self.dropout = nn.Dropout(2 * dropout)
        self.ends = nn.Linear(2 * hidden_dim, pair_width)
        self.geometry = nn.Linear(PAIR_CODE_DIM + spec.pair_dim, pair_width)
        self.decoder = TripletDecoder(
            spec, 2 * input_dim, hidden_dim, pair_width, decoder_layers, dropout
        )

    @property
    def classify(self) -> nn.Module:
        """The last layer."""
        return self.decoder.classify

    def floats_per_pair(self, pair_dim: int) -> int:
        return 3 * pair_dim + 4 * (self.relation_dim + self.embed.in_features)

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        assert batch.labels is not None
        scene = self.encode(batch, features, pairs)
        if not self.training:
            return HeadOutput(self.predict(scene), batch.labels)
        truth = annotated_predicates(batch, pairs, self.spec.num_predicates)
        sequences, steps = shuffled_truth(truth, scene.images, len(batch.counts))
        states = self.decoder.read(scene, sequences)[scene.images, steps]
        losses = {}
        if self.reward_length:
            losses['loss_policy'] = self_critical_loss(
                self.decoder, scene, truth, self.reward_length, self.mean_recall_share
            )
        return HeadOutput(self.decoder.score(scene, states), batch.labels, losses=losses)

    def encode(self, batch: Batch, features: Features, pairs: Tensor) -> Scene:
        """Let the objects attend to each other, and compute all that no triplet changes."""
        assert batch.labels is not None
        boxes, labels = batch.unit_boxes, batch.labels
        inputs = torch.cat([2 * box_code(boxes) - 1, self.words(labels), features.objects], dim=1)
        shape = len(batch.counts), max(batch.counts)
        context = self.context(self.embed(inputs), (batch.images, batch.slots), shape)
        dropped = self.dropout(context)
        code = torch.cat([pair_code(*boxes[pairs].unbind(1)), features.of_pairs(pairs)], dim=1)
        scores = features.class_probs.gather(1, labels[:, None])[:, 0]
        return Scene(
            memory=batch.pad(context),
            padding=batch.pad(torch.zeros_like(scores), MASKED),
            images=batch.images[pairs[:, 0]],
            ends=F.pad(F.embedding(pairs, inputs).flatten(1), (0, 0, 0, 1)),
            hidden=pair_linear(self.ends, dropped, dropped)(pairs) + self.geometry(code),
            bias=F.pad(self.unseen[*labels[pairs].unbind(1)] * self.unseen_bias, (0, 1)),
            confidence=scores.clamp(min=1e-12).log()[pairs].sum(1),
        )

    def predict(self, scene: Scene) -> Tensor:
        """Return (m, P + 1) logits that the model ranks in the order of emission.

        A pair has the logits of the step that emits it. Where it would outscore an earlier triplet,
        some of its probability moves to background.
        """
        sequences = self.decoder.decode(scene, self.length)
        steps = sequences.steps(len(scene.images))
        states = self.decoder.read(scene, sequences)[scene.images, steps]
        probs = foreground_probs(self.decoder.score(scene, states)).clamp(min=1e-30)
        scores = probs.amax(1).log() + scene.confidence
        # The start comes first, with a score of 1.
        emitted = F.pad(F.pad(scores, (0, 1))[sequences.rows], (1, 0))
        falls = math.log(FALL) * torch.arange(emitted.size(1), device=emitted.device)
        ceilings = ((emitted - falls).cummin(1).values + falls + math.log(FALL))[
            scene.images, steps
        ]
        log_probs = probs.log() + (ceilings - scores).clamp(max=0)[:, None]
        unrelated = (1 - log_probs.exp().sum(1)).clamp(min=1e-30).log()
        return torch.column_stack([log_probs, unrelated])


def shuffled_truth(truth: Tensor, images: Tensor, count: int) -> tuple[Sequences, Tensor]:
    """Put the related pairs of ``count`` images in a random order, each with one true predicate.

    Args:
        truth: (m, P) mask of each pair's annotated predicates.
        images: (m,) the image of each pair.

    Returns:
        The sequences, and (m,) the step at which to train each pair: a related pair's own, and any
        of its image's for an unrelated one.
    """
    related, tickets = truth.any(1), torch.rand(len(truth), device=truth.device)
    lengths = sum_in_group(images, related.long(), count)
    steps = rank_in_group(images, tickets + 2 * related)
    steps = steps.where(related, (tickets * lengths[images]).long())
    rows = related.nonzero()[:, 0]
    places, shape = (images[rows], steps[rows]), (count, int(lengths.max()))
    predicates = (truth[rows] + torch.rand(truth[rows].shape, device=truth.device)).argmax(1)
    return Sequences(
        rows.new_full(shape, len(truth)).index_put_(places, rows),
        rows.new_zeros(shape).index_put_(places, predicates),
    ), steps
