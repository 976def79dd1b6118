from . import (
    debiasers,
    detectors,
    features,
    necks,
    pretraining,
    pseudo_labellers,
    relation_heads,
    word_vectors,
)
from .base_model import BatchModel
from .detection_model import DetectionModel
from .frequency_bias import FrequencyBias
from .losses import PooledCrossEntropy, SeparateCrossEntropy, SoftmaxFocalLoss
from .pairs import PairSampler
from .scene_graph_model import SceneGraphModel

__all__ = [
    'BatchModel',
    'DetectionModel',
    'FrequencyBias',
    'PairSampler',
    'PooledCrossEntropy',
    'SceneGraphModel',
    'SeparateCrossEntropy',
    'SoftmaxFocalLoss',
    'debiasers',
    'detectors',
    'features',
    'necks',
    'pretraining',
    'pseudo_labellers',
    'relation_heads',
    'word_vectors',
]
