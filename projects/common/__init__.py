"""Layers that several of the published models share."""

from .layers import GatedUpdate, mean_in_group, mlp
from .objects import ObjectFeature, labelled_output, true_or_decided_labels

__all__ = [
    'GatedUpdate',
    'ObjectFeature',
    'labelled_output',
    'mean_in_group',
    'mlp',
    'true_or_decided_labels',
]
