"""The classifiers of Hasegawa et al., "Improving Predicate Representation in Scene Graph Generation
by Self-Supervised Learning" (WACV 2023)."""

import torch
from torch import Tensor, nn

from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

from ..background import with_background
from ..detections import decide_labels
from ..features import Features
from ..features.geometry import BOX_CODE_DIM, PAIR_CODE_DIM, box_code, pair_code
from ..layers import WordTable, pair_linear
from ..layers.relation_encoder import ENCODER_DIM, RelationEncoder
from ..ops.batch_norm import BatchNorm
from ..spec import HeadSpec
from ..task_modules.pairs import in_chunks
from .base import HeadOutput, RelationHead


@MODELS.register_module()
class SePiRHead(RelationHead):
    """An MLP on a pair's relational feature and on the boxes and word vectors of its objects.

    Labels come from another MLP on each object's feature. The default widths give the paper's
    numbers of parameters.

    Args:
        encoder_dim: The width of the relational encoder and of the predicate classifier.
        train_encoder: Train the encoder on the labels. Otherwise it stays as it is loaded.
        relational_gain: Scales its output. Below 1, a small dataset is overfitted less.
        pair_geometry: Add the relative geometry of the two boxes. The paper uses only their
            positions.
        context_dropout: The dropout rate on the inputs of both classifiers. The paper has none.
    """

    def __init__(
        self,
        spec: HeadSpec,
        encoder_dim: int = ENCODER_DIM,
        position_dim: int = 128,
        train_encoder: bool = False,
        use_location: bool = True,
        use_words: bool = True,
        relational_gain: float = 1.0,
        pair_geometry: bool = False,
        context_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.spec, self.relational_gain = spec, relational_gain
        self.encoder = RelationEncoder(spec.object_dim, encoder_dim).requires_grad_(train_encoder)
        self.dropout = nn.Dropout(context_dropout)
        self.classify_objects = self.position = self.geometry = self.words = self.ends = None
        if not spec.labels_given:
            self.classify_objects = nn.Sequential(
                nn.LayerNorm(spec.object_dim),
                self.dropout,
                nn.Linear(spec.object_dim, 512),
                nn.ReLU(),
                nn.Linear(512, with_background(spec.num_classes)),
            )
        if use_location:
            self.position = nn.Sequential(
                nn.Linear(BOX_CODE_DIM, position_dim), nn.LayerNorm(position_dim), nn.ReLU()
            )
        if use_location and pair_geometry:
            self.geometry = nn.Linear(PAIR_CODE_DIM, encoder_dim, bias=False)
        if use_words:
            self.words = WordTable(spec.num_classes, spec.word_dim)
        # Together, these two and `geometry` are one linear layer on the joined inputs.
        if width := use_location * position_dim + use_words * spec.word_dim:
            self.ends = nn.Linear(2 * width, encoder_dim, bias=False)
        # Pretraining leaves the encoder's outputs with a large common part.
        self.standardise = BatchNorm(encoder_dim, affine=False)
        self.relational = nn.Linear(encoder_dim, encoder_dim)
        self.classify = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Linear(encoder_dim, encoder_dim),
            nn.ReLU(inplace=True),
            spec.build_classifier(encoder_dim),
        )

    def floats_per_pair(self, pair_dim: int) -> int:
        """Return 0, as pairs are scored in chunks and only their logits are kept."""
        return 0

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Classify the objects unless labels are given, and then each pair on its own."""
        labels, object_logits = batch.labels, None
        if self.classify_objects is not None:
            object_logits = self.classify_objects(features.objects)
            labels = decide_labels(batch, object_logits, self.spec)
        assert labels is not None
        codes = [] if self.words is None else [self.words(labels)]
        if self.position is not None:
            codes.append(self.position(box_code(batch.unit_boxes)))
        ends = None
        if self.ends is not None:
            joined = self.dropout(torch.cat(codes, dim=1))
            ends = pair_linear(self.ends, joined, joined)
        encode, logits = self.encoder.among(features.objects), []
        for chunk in in_chunks(pairs):
            hidden = self.relational(self.relational_gain * self.standardise(encode(chunk)))
            if ends is not None:
                hidden = hidden + ends(chunk)
            if self.geometry is not None:
                hidden = hidden + self.geometry(pair_code(*batch.unit_boxes[chunk].unbind(1)))
            logits.append(self.classify(hidden))
        return HeadOutput(torch.cat(logits), labels, object_logits)
