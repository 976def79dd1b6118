from collections import Counter
from itertools import permutations

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmsgg.models.task_modules.pairs import PairSampler, all_pairs
from mmsgg.models.task_modules.ranking import rank_graphs

from ..evaluation import reference
from ..helpers import batch_of, graph, random_graph

COUNTS = st.lists(st.integers(0, 8), min_size=1, max_size=4)


def random_batch(counts):
    rng = np.random.default_rng(counts)
    return batch_of([random_graph(rng, n, 2 * n) for n in counts])


@given(COUNTS)
def test_all_pairs(counts):
    batch = random_batch(counts)
    ordered = permutations(range(sum(counts)), 2)
    assert all_pairs(batch).tolist() == [
        [s, o] for s, o in ordered if batch.images[s] == batch.images[o]
    ]


@given(COUNTS, st.sampled_from([(1024, 256), (20, 4), (60, 4)]))
def test_sampling_fills_each_quota(counts, quotas):
    batch = random_batch(counts)
    pairs, labels = PairSampler(*quotas)(batch, 4)
    truth = {tuple(row) for row in batch.relations.tolist() if row[0] != row[1]}
    related = {(s, o) for s, o, _ in truth}
    assert len(pairs.unique(dim=0)) == len(pairs) if len(pairs) else max(counts) < 2
    for (s, o), label in zip(pairs.tolist(), labels.tolist(), strict=True):
        assert (s, o, label) in truth if (s, o) in related else label == 4
    for image, n in enumerate(counts):
        own = labels[batch.images[pairs[:, 0]] == image]
        annotated = sum(batch.images[s] == image for s, _ in related)
        assert (own < 4).sum() == min(annotated, quotas[1])
        assert (own == 4).sum() == min(n * (n - 1) - annotated, quotas[0] - (own < 4).sum())


def test_one_of_several_predicates_is_drawn_evenly():
    batch = batch_of([graph([[0, 0, 1, 1]] * 2, [0, 0], [[0, 1, 0], [0, 1, 3]])])
    drawn = Counter(PairSampler()(batch, 4)[1][0].item() for _ in range(400))
    assert drawn.keys() == {0, 3}
    assert 160 < drawn[0] < 240


@given(COUNTS)
def test_ranking_keeps_all_that_a_metric_reads(counts):
    torch.manual_seed(sum(counts))
    batch = random_batch(counts)
    pairs = all_pairs(batch)
    logits, scores = 2 * torch.randn(len(pairs), 5), torch.rand(sum(counts))
    graphs = rank_graphs(batch, batch.labels, scores, pairs, logits, top_k=10)
    values = logits.softmax(1) * (scores[pairs[:, 0]] * scores[pairs[:, 1]])[:, None]
    for image, short in enumerate(graphs):
        rows = (batch.images[pairs[:, 0]] == image).nonzero()[:, 0]
        relations = [[*(pairs[r] - batch.starts[image]), p] for r in rows for p in range(4)]
        full = graph(short.boxes, short.labels, relations, values[rows, :4].flatten().tolist())
        assert len(short.boxes) == counts[image]
        assert (np.diff(short.relation_scores) <= 0).all()
        for per_pair in (1, 2, 4):
            assert reference.best(short, per_pair, 10) == reference.best(full, per_pair, 10)
