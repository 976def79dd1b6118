"""The contract of predicate classifiers."""

from torch import Tensor, nn


class Classifier(nn.Module):
    """Scores relation features against the predicates. ``model.classifier`` names one.

    A head builds it with ``spec.build_classifier(in_features)``, which supplies ``in_features`` and
    ``spec``.

    Attributes:
        in_features: The width of the relation features.
    """

    in_features: int

    def forward(self, features: Tensor, /) -> Tensor:
        """From (m, in_features) to (m, P + 1) logits, background last."""
        raise NotImplementedError
