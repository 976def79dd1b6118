"""Configs: reading, stacking and checking them. Only ``checks`` imports a model library."""

from .loading import CONFIGS, load_config
from .parts import as_list, build_dataset, differences, model_config, stage_config

__all__ = [
    'CONFIGS',
    'as_list',
    'build_dataset',
    'differences',
    'load_config',
    'model_config',
    'stage_config',
]
