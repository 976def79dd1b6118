from . import debiasers, detectors, features, necks, pseudo_labellers, relation_heads, word_vectors
from .base_model import BatchModel
from .detection_model import DetectionModel
from .frequency_bias import FrequencyBias
from .losses import PooledCrossEntropy, SeparateCrossEntropy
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
    'debiasers',
    'detectors',
    'features',
    'necks',
    'pseudo_labellers',
    'relation_heads',
    'word_vectors',
]
