import math
from collections import Counter

import numpy as np
import pytest
import torch

from mmsgg.models.debiasers import NICEMissing, NICENoisy, nice
from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import batch_of, graph, graph_set, statistics

COUNTS = statistics([40, 30, 20, 10])  # a head, a body and two tail predicates


def test_missing_labels_need_confidence_overlap_and_a_tail_predicate():
    scene = graph([[0, 0, 9, 9]] * 3 + [[50, 50, 60, 60]], [0] * 4, [[0, 1, 0]])
    graphs, batch = graph_set([scene, scene]), batch_of([scene])
    tail, unsure, body = [0.1, 0.1, 0.1, 0.4, 0.3], [0, 0, 0, 0.5, 0.5], [0, 0.9, 0, 0, 0.1]
    probs = {(0, 2): unsure, (2, 0): body, (2, 1): unsure, (1, 2): body}
    pairs, missing = all_pairs(batch), NICEMissing(COUNTS)
    logits = torch.tensor([probs.get(tuple(pair), tail) for pair in pairs.tolist()]).log()
    seen = missing.observe(graphs, np.array([1]), batch, pairs, logits)
    assert missing.relabel(graphs, [seen]).tolist() == [[0, 1, 0], [4, 5, 0], [5, 4, 3]]


def test_densities_fall_into_four_groups():
    groups = nice.density_groups(np.array([30, 0, 1, 10, 11, 20, 21, 31]))
    assert groups.tolist() == [3, 0, 0, 1, 1, 2, 2, 3]
    assert nice.density_groups(np.array([0, 1, 1])).tolist() == [3, 3, 3]


def plain_correction(features, classes, labels, temperature):
    distances, groups = np.linalg.norm(features[:, None] - features, axis=2), np.empty_like(labels)
    for predicate, quantile in enumerate([0.125, 0.25, 0.5, 0.5]):
        own = distances[np.ix_(*[labels == predicate] * 2)]
        near = (own < np.quantile(own, quantile)).sum(1) - 1
        groups[labels == predicate] = nice.density_groups(near)
    new = labels.copy()
    for i in np.flatnonzero(groups == 0):
        clean = sorted(
            np.flatnonzero((groups == 3) & (classes == classes[i])), key=distances[i].item
        )
        votes = Counter()
        for j in clean[: 3 if len(clean) > 3 else 1]:
            votes[labels[j]] += math.exp(-distances[i, j] / temperature)
        new[i] = max(votes, key=votes.get, default=labels[i])
    return new


@pytest.mark.parametrize('seed', range(4))
def test_noisy_labels_are_corrected_as_by_full_matrices(seed, monkeypatch):
    monkeypatch.setattr(nice, 'CHUNK', 200)
    rng = np.random.default_rng(seed)
    labels, classes = (
        rng.permutation(np.repeat(range(4), [41, 31, 21, 11])),
        rng.integers(0, 3, 104),
    )
    features = torch.tensor(rng.normal(size=(104, 5))).half()
    scenes = [
        graph([[0, 0, 9, 9]] * 2, [c, 0], [[0, 1, p]]) for c, p in zip(classes, labels, strict=True)
    ]
    opinions = [(rows, features[rows]) for rows in np.split(rng.permutation(104), 4)]
    new = NICENoisy(COUNTS, temperature=0.5).relabel(graph_set(scenes), opinions)[:, 2]
    assert (
        new.tolist() == plain_correction(features.double().numpy(), classes, labels, 0.5).tolist()
    )
    assert (new != labels).any()


def test_a_large_predicate_is_estimated_on_narrow_features_and_a_sample():
    wide = torch.randn(600, 1) * torch.randn(256) + 0.1 * torch.randn(600, 256)
    exact, cheap = NICENoisy(COUNTS), NICENoisy(COUNTS, max_dim=64, max_references=200)
    narrow, rows = cheap._narrowed(wide), np.arange(600)
    assert narrow.norm() / wide.norm() == pytest.approx(1, abs=0.2)
    densities = exact._densities(wide, rows, 0.25), cheap._densities(narrow, rows, 0.25)
    assert np.corrcoef(densities)[0, 1] > 0.9
