"""Whole models, and the packages of their parts."""

from . import (
    classifiers,
    debiasers,
    detectors,
    features,
    necks,
    pretraining,
    pseudo_labellers,
    relation_heads,
    word_vectors,
)
from .base import BaseSceneGraphModel
from .detection_model import DetectionModel
from .layers.frequency_bias import FrequencyBias
from .losses import PooledCrossEntropy, SeparateCrossEntropy, SoftmaxFocalLoss
from .one_stage import OneStageModel
from .open_vocabulary import OpenVocabModel
from .scene_graph_model import SceneGraphModel
from .task_modules.pairs import PairSampler

__all__ = [
    'BaseSceneGraphModel',
    'DetectionModel',
    'FrequencyBias',
    'OneStageModel',
    'OpenVocabModel',
    'PairSampler',
    'PooledCrossEntropy',
    'SceneGraphModel',
    'SeparateCrossEntropy',
    'SoftmaxFocalLoss',
    'classifiers',
    'debiasers',
    'detectors',
    'features',
    'necks',
    'pretraining',
    'pseudo_labellers',
    'relation_heads',
    'word_vectors',
]
