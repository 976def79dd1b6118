"""Millions of parameters at the papers' widths, for 150 classes and 50 predicates."""

import pytest
import torch

from mmsgg.config import load_config, model_config
from mmsgg.engine.stages import open_stage
from mmsgg.registry import MODELS

from ..helpers import ROOT, statistics, vocabulary


def build(cfg):
    supplied = dict(vocabulary=vocabulary(150, 50), statistics=statistics([1] * 50, classes=150))
    config = model_config(cfg)
    with torch.device('meta'):
        return MODELS.build(config, default_args=supplied)


def millions(*parts):
    return sum(weight.numel() for part in parts for weight in part.parameters()) / 1e6


@pytest.mark.parametrize(
    ('config', 'reference'),
    [
        ('baselines/imported_motif', 66.4),
        ('baselines/plain_motif', 72.6),
        ('baselines/plain_vctree', 63.9),
        ('baselines/plain_bgnn', 40.6),
        ('stsgg/bgnn_gsl', 41.5),
        ('stsgg/hetsgg_gsl', 91.9),
        ('baselines/plain_transformer', 29.9),
        ('baselines/plain_dtrans', 42.2),
        ('baselines/plain_penet', 106.2),
    ],
)
def test_heads_have_the_sizes_of_the_reference_code(config, reference):
    model = build(load_config(ROOT / f'configs/{config}_vg.py', 'sgcls', detector='x101'))
    assert millions(model.features) == pytest.approx(139.0, rel=0.01)
    parts = filter(None, (model.relation_head, model.frequency_bias))
    assert millions(*parts) == pytest.approx(reference, rel=0.02)


def test_sepir_has_the_sizes_of_its_table_2():
    cfg = load_config(ROOT / 'configs/sepir/sepir_vg.py', 'sgdet', detector='conditional_detr')
    model, pretraining = build(cfg), build(open_stage(cfg, 'pretrain_encoder')[1])
    classifiers = millions(model.relation_head) - millions(model.encoder)
    sizes = [millions(model.detector), millions(pretraining.pretrainer), classifiers]
    assert sizes == pytest.approx([62.4, 21.3, 10.0], rel=0.05)
