"""What Motif and VCTree share: they differ only in the order in which they read objects."""

import torch
from torch import Tensor, nn

from mmsgg.structures.batch import Batch

from ..background import background_label, best_foreground, foreground_probs, with_background
from ..detections import label_nms
from ..features import Features
from ..features.geometry import pair_code
from ..layers import HighwayLSTMCell, ObjectInput, Ordering, WordTable, pair_linear
from ..layers.causal import CausalBranches
from ..losses import mean_cross_entropy
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import HeadOutput, RelationHead


class ContextHead(RelationHead):
    """The base of Motif and VCTree: recurrent encoders for the object and the edge context.

    Object labels are decoded from the object context. The edge context, which sees those labels,
    gives the subject and object halves of every pair. The default widths are the papers'.

    Args:
        joint_dim: The width at which those halves are multiplied with the union feature; by default
            that feature's own.
        decoder_dropout: The dropout rate on the label decoder's state.
        context_dropout: The dropout rate on the inputs of both encoders and on the final context.
            The papers have none; without it, the encoders overfit a small dataset.
        causal: Use TDE's readout, the sum of logits from the context and from the pair's feature,
            each with a loss of its own.
    """

    #: Built with the widths of input and output; called with the ordering and packed inputs.
    encoder: type[nn.Module]

    def __init__(
        self,
        spec: HeadSpec,
        hidden_dim: int = 512,
        position_dim: int = 128,
        decoder_dropout: float = 0.2,
        context_dropout: float = 0.0,
        position_momentum: float = 0.05,
        joint_dim: int | None = None,
        causal: bool = False,
    ) -> None:
        super().__init__()
        self.spec = spec
        self.object_input = ObjectInput(
            spec.num_classes, spec.object_dim, spec.word_dim, position_dim, position_momentum
        )
        self.object_context = self.encoder(self.object_input.dim, hidden_dim)
        self.decoder = None
        if not spec.labels_given:
            self.decoder = LabelDecoder(
                spec, self.object_input.dim + hidden_dim, hidden_dim, decoder_dropout
            )
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.edge_context = self.encoder(spec.word_dim + spec.object_dim + hidden_dim, hidden_dim)
        self.dropout = nn.Dropout(context_dropout)
        joint_dim = joint_dim or spec.pair_dim
        self.roles = nn.Linear(hidden_dim, 2 * hidden_dim)
        self.role_activation: nn.Module = nn.Identity()
        self.join = nn.Linear(2 * hidden_dim, joint_dim)
        self.classify = spec.build_classifier(joint_dim)
        outputs = with_background(spec.num_predicates)
        self.reduce: nn.Module = nn.Identity()
        self.causal = None
        if causal:
            own = spec.word_dim + spec.object_dim
            self.causal = CausalBranches(own, hidden_dim, joint_dim, spec.pair_dim, outputs)
        elif joint_dim != spec.pair_dim:
            self.reduce = nn.Linear(spec.pair_dim, joint_dim)

        nn.init.normal_(self.roles.weight, std=10 / hidden_dim**0.5)
        nn.init.zeros_(self.roles.bias)
        for layer in (self.join, self.classify, self.reduce):
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                nn.init.zeros_(layer.bias)
        self.add_layers(hidden_dim)

    def add_layers(self, hidden_dim: int) -> None:
        """Create a subclass's own layers. The constructor calls this last."""

    def last_layers(self) -> list[nn.Module]:
        """Return the layer that joins the subject and object contexts, and the classifier."""
        return [self.join, self.classify]

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks, unless TDE's branches keep their own logits."""
        return 0 if self.causal is None else 4 * with_background(self.spec.num_predicates)

    def read(
        self,
        batch: Batch,
        features: Features,
        pairs: Tensor,
        ordering: Ordering,
        teacher_forcing: bool,
    ) -> HeadOutput:
        """Encode the objects in the given ``ordering``, decode their labels and score the pairs.

        Args:
            teacher_forcing: Feed the ground-truth labels to the decoder in training, and apply
                label NMS at prediction, as Motif does.
        """
        inputs = ordering.pack(self.object_input(batch, features))
        context = self.object_context(ordering, self.dropout(inputs))
        labels, object_logits = batch.labels, None
        if self.decoder is not None:
            truth = ordering.pack(labels) if teacher_forcing and labels is not None else None
            decoded = self.decoder(ordering, torch.cat([inputs, context], dim=1), truth)
            object_logits, labels = map(ordering.unpack, decoded)
            if teacher_forcing and batch.labels is None and not self.spec.boxes_given:
                labels = label_nms(batch, foreground_probs(object_logits))
        assert labels is not None
        inputs = ordering.pack(torch.cat([self.words(labels), features.objects], dim=1))
        if self.causal is not None:
            inputs = self.causal.objects(inputs)
        edges = self.edge_context(ordering, self.dropout(torch.cat([inputs, context], dim=1)))
        roles = self.role_activation(self.roles(self.dropout(ordering.unpack(edges))))
        joined = pair_linear(self.join, *roles.chunk(2, dim=1))
        if self.causal is None:
            logits = [
                self.classify(joined(chunk) * self.reduce(features.of_pairs(chunk)))
                for chunk in in_chunks(pairs)
            ]
            return HeadOutput(torch.cat(logits), labels, object_logits)
        contexts, looks = [], []
        for chunk in in_chunks(pairs):
            geometry = self.causal.geometry(pair_code(*batch.unit_boxes[chunk].unbind(1)))
            contexts.append(self.classify(joined(chunk).relu() * geometry))
            looks.append(self.causal.visual(features.of_pairs(chunk)))
        branches = {'loss_context': torch.cat(contexts), 'loss_visual': torch.cat(looks)}

        def losses(targets: Tensor) -> dict[str, Tensor]:
            return {name: mean_cross_entropy(own, targets) for name, own in branches.items()}

        return HeadOutput(torch.add(*branches.values()), labels, object_logits, label_losses=losses)


class LabelDecoder(nn.Module):
    """Labels objects step by step, each given its parent's label, all images at once."""

    def __init__(self, spec: HeadSpec, input_dim: int, hidden_dim: int, dropout: float) -> None:
        super().__init__()
        self.background = background_label(spec.num_classes)
        self.cell = HighwayLSTMCell(hidden_dim)
        self.project = nn.Linear(input_dim, self.cell.input_width)
        self.words = WordTable(spec.num_classes, spec.word_dim)
        self.start = nn.Parameter(torch.randn(1, spec.word_dim))
        self.project_word = nn.Linear(spec.word_dim, self.cell.input_width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(hidden_dim, with_background(spec.num_classes))

    def forward(
        self, ordering: Ordering, inputs: Tensor, truth: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return (n, C + 1) logits and (n,) labels, in packed order.

        A label is the ground truth if that is given and not background, else the most probable
        class. In training without ``truth``, children are fed a label sampled from the
        probabilities instead.
        """
        state = memory = inputs.new_zeros(ordering.steps[0], self.cell.hidden_dim)
        # One dropout mask serves all steps of an image.
        mask = self.dropout(torch.ones_like(state))
        words = self.start.expand(len(state), -1)
        given = None if truth is None else truth.split(ordering.steps)
        logits, labels = [], []
        for step, projected in enumerate(self.project(inputs).split(ordering.steps)):
            words, state, memory, mask = (
                ordering.from_parents(step, rows) for rows in (words, state, memory, mask)
            )
            state, memory = self.cell(projected + self.project_word(words), state, memory)
            state = state * mask
            logits.append(self.classify(state))
            shown = best = best_foreground(logits[-1].detach())[1]
            if given is not None:
                shown = best = given[step].where(given[step] != self.background, best)
            elif self.training:
                # Gumbel noise makes the maximum a draw from the softmax.
                real = logits[-1].detach()[:, :-1].float()
                shown = (real - torch.empty_like(real).exponential_().log()).argmax(1)
            labels.append(best)
            words = self.words(shown)
        return torch.cat(logits), torch.cat(labels)
