"""The last step of a head: from relation features to the logits of a vocabulary."""

from .base import Classifier
from .cosine import CosineClassifier
from .linear import LinearClassifier
from .text import TextClassifier

__all__ = ['Classifier', 'CosineClassifier', 'LinearClassifier', 'TextClassifier']
