from . import detectors, features, pseudo_labellers, relation_heads, word_vectors
from .frequency_bias import FrequencyBias
from .losses import PooledCrossEntropy
from .pairs import PairSampler
from .scene_graph_model import SceneGraphModel

__all__ = [
    'FrequencyBias',
    'PairSampler',
    'PooledCrossEntropy',
    'SceneGraphModel',
    'detectors',
    'features',
    'pseudo_labellers',
    'relation_heads',
    'word_vectors',
]
