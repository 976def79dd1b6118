"""The published models in projects/, and small inputs for their worked examples."""

from dataclasses import replace

import numpy as np
import torch

from mmsgg.config import load_config, model_config, stage_config
from mmsgg.models.debiasers import TrainingPairs
from mmsgg.models.features import Features
from mmsgg.models.relation_heads import HeadOutput, HeadSpec
from mmsgg.models.task_modules.pairs import all_pairs
from mmsgg.registry import MODELS
from mmsgg.structures import Statistics

from ..helpers import ROOT, batch_of, graph_set, random_graph, vocabulary

NAMES = ('imp', 'graph_rcnn', 'kern', 'gbnet', 'reldn', 'seq2seq', 'dt2_acbs')
# Class 0 has predicate 0 three times and predicate 1 once with class 1; and so on.
STATISTICS = Statistics(
    triplets=np.array([[0, 1, 0, 3], [0, 1, 1, 1], [0, 2, 1, 2], [2, 1, 3, 2]]),
    overlaps=np.array([[0, 1, 3], [1, 1, 4]]),
    predicate_counts=np.array([3, 3, 0, 2]),
    num_classes=3,
)


def config_of(name, method=''):
    return ROOT / f'projects/{name}/configs/{name}{method}_vg.py'


def spec(labels_given=True, object_dim=6, pair_dim=5):
    return HeadSpec(3, 4, object_dim, pair_dim, 8, labels_given, True, vocabulary(), STATISTICS)


def graphs(counts=(4, 1, 3), relations=3):
    rng = np.random.default_rng(0)
    return [random_graph(rng, count, relations) for count in counts]


def inputs(counts=(4, 1, 3), labels_given=True, pair_dim=5):
    """A batch at prediction, random features for it, and all its pairs."""
    batch = batch_of(graphs(counts))
    n = len(batch.boxes)
    probs = torch.eye(4)[batch.labels] if labels_given else torch.randn(n, 4).softmax(1)
    unions = torch.randn(n, n, pair_dim)
    features = Features(torch.randn(n, 6), probs, lambda pairs: unions[*pairs.T])
    batch = batch if labels_given else replace(batch, labels=None)
    return batch, features, all_pairs(batch)


def training_pairs(batch, pairs, logits, labels, pseudo=(), **output):
    mask = torch.zeros(len(labels), dtype=torch.bool)
    mask[list(pseudo)] = True
    output = HeadOutput(logits, batch.labels, **output)
    return TrainingPairs(batch, torch.as_tensor(pairs), output, torch.tensor(labels), mask)


def last_stage_model(config, task='predcls', detector='tiny', options=None):
    """The model of a config's last stage, shown the annotations as a run would show them."""
    cfg = load_config(config, task, 'sample', detector=detector, options=options)
    model = MODELS.build(
        model_config(stage_config(cfg, list(cfg.stages)[-1])),
        default_args=dict(vocabulary=vocabulary(), statistics=STATISTICS),
    )
    model.init_weights(detector_loaded=True)
    for debiaser in model.debiasers:
        debiaser.fit(graph_set(graphs()), seed=0)
    if objects := getattr(model.relation_head, 'object_graph', None):
        objects.count(graph_set(graphs()))
    return model


@torch.no_grad()
def fill(module, weight=0.0, bias=0.0):
    for name, values in module.named_parameters():
        values.fill_(bias if 'bias' in name else weight)
    return module


def plain_update(layer, message, state):
    """The gated update as the papers print it."""
    joined = torch.cat([message, state], -1)
    z, r = torch.sigmoid(layer.gates(joined)).chunk(2, -1)
    return (1 - z) * state + z * torch.tanh(layer.candidate(torch.cat([message, r * state], -1)))
