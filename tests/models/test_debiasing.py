from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmsgg.models.background import IGNORED
from mmsgg.models.debiasers import RTPB, BiLevelResampling, IETrans, Reweighting, TrainingPairs
from mmsgg.models.relation_heads import HeadOutput
from mmsgg.models.task_modules.pairs import all_pairs
from mmsgg.structures import Statistics

from ..helpers import HEADS, batch_of, build_model, graph, graph_set, random_graph


def scene(*predicates):
    """Each predicate on a pair of its own."""
    n = len(predicates) + 1
    return graph([[0, 0, 9, 9]] * n, [0] * n, [[0, i, p] for i, p in enumerate(predicates, 1)])


def test_resampling_repeats_rare_images_and_thins_their_common_relations():
    # Shares of 16/21, 4/21 and 1/21 give the factors 1, 2 and 4.
    scenes = [scene(*[0] * 14), scene(0, 1, 1, 1), scene(0, 1, 2)]
    resampling, graphs = BiLevelResampling('predcls', 16 / 21, 0.8), graph_set(scenes)
    resampling.fit(graphs, seed=0)
    assert resampling.repeats(graphs).tolist() == [1, 2, 4]
    batch = batch_of(scenes)
    dropped = torch.stack([resampling.drop(batch) for _ in range(2000)]).float().mean(0)
    assert dropped.tolist() == pytest.approx([0] * 14 + [0.4, 0, 0, 0, 0.6, 0.4, 0], abs=0.04)


def test_factors_are_rounded_without_bias():
    resampling, graphs = BiLevelResampling('predcls', threshold=2.3**2), graph_set([scene(0)])
    factors = [resampling.fit(graphs, seed) or resampling.factors[0].item() for seed in range(500)]
    assert set(factors) == {2, 3}
    assert np.mean(factors) == pytest.approx(2.3, abs=0.06)


@pytest.mark.parametrize(('task', 'label'), [('predcls', 4), ('sgdet', None)])
def test_a_dropped_relation_is_background_but_ignored_in_sgdet(task, label):
    options = {'model.debiasers.resample': dict(type='BiLevelResampling', drop_rate=9)}
    model = build_model(task, options=options)
    model.debiasers[0].factors = torch.tensor([1.0, 1, 5, 1])
    truth = graph([[0, 0, 9, 9], [20, 0, 29, 9]], [0, 1], [[0, 1, 0], [1, 0, 2]])
    batch = model._with_targets(batch_of([truth], [truth] if task == 'sgdet' else None))
    pairs, labels = model.pair_sampler(batch, 4)
    sampled = dict(zip(map(tuple, pairs.tolist()), labels.tolist(), strict=True))
    assert (sampled.get((0, 1)), sampled[1, 0]) == (label, 2)
    assert IGNORED not in labels


def test_reweighting_spares_background_and_pseudo_labels():
    reweighting = Reweighting('predcls')
    reweighting.fit(graph_set([scene(*[0] * 8, 1, 1, 2)]), seed=0)
    labels, pseudo = torch.tensor([0, 1, 2, 4, 2]), torch.tensor([0, 0, 0, 0, 1]) > 0
    pairs = TrainingPairs(None, None, None, labels, pseudo)
    assert reweighting.loss_weights(pairs).tolist() == [0.25, 1, 2, 1, 1]


def obvious_transfer(scenes, logits, internal, external):
    """``logits`` maps (image, subject, object) to a row. Returns (image, s, o, p) rows."""
    rows = [(i, *row) for i, g in enumerate(scenes) for row in g.relations.tolist()]
    triplet = [(*scenes[i].labels[[s, o]].tolist(), p) for i, s, o, p in rows]
    counts, totals = Counter(triplet), Counter(row[3] for row in rows)
    scores = {k: logits[row[:3]][:4].softmax(0) for k, row in enumerate(rows) if row[1] != row[2]}

    def attraction(s, o, p):
        return counts[s, o, p] / max(totals[p], 1)

    claims = {}
    for s, o, p in {triplet[k] for k in scores}:
        summed = sum(scores[k] for k in scores if triplet[k] == (s, o, p))
        donors = [
            q
            for q in range(4)
            if summed[q] > summed[p] and attraction(s, o, q) < attraction(s, o, p)
        ]
        pool = [k for k in scores if triplet[k][:2] == (s, o) and triplet[k][2] in donors]
        for k in sorted(pool, key=lambda k: -scores[k][p])[: int(internal * len(pool))]:
            claims.setdefault(k, []).append((attraction(s, o, p), p))
    new = [(*row[:3], max(claims[k])[1]) if k in claims else row for k, row in enumerate(rows)]

    candidates = []
    for (i, s, o), row in logits.items():
        a, b = scenes[i].boxes[[s, o]]
        allowed = [p for p in range(4) if counts[*scenes[i].labels[[s, o]].tolist(), p]]
        overlapping = (np.minimum(a[2:], b[2:]) > np.maximum(a[:2], b[:2])).all()
        if allowed and overlapping and not any(r[:3] == (i, s, o) for r in rows):
            probs = row[[*allowed, 4]].softmax(0)
            candidates.append((probs[-1], (i, s, o, allowed[probs[:-1].argmax()])))
    chosen = [row for _, row in sorted(candidates)[: int(external * len(candidates))]]
    commonest = max(range(4), key=lambda p: totals[p])
    return new + [row for row in chosen if row[3] != commonest]


@given(st.integers(0, 2**32), st.sampled_from([(0.75, 0), (0, 0.5), (0.5, 1)]))
def test_transfer_agrees_with_an_obvious_implementation(seed, shares):
    rng = np.random.default_rng(seed)
    scenes = [random_graph(rng, n, 2 * n, classes=2) for n in (5, 0, 7, 3, 6)]
    graphs, opinions, table = graph_set(scenes), [], {}
    transfer = IETrans(Statistics.of(graphs), *shares)
    for images in ([4, 2], [0, 3]):
        batch = batch_of([scenes[i] for i in images])
        pairs = all_pairs(batch)
        logits = torch.tensor(rng.normal(0, 2, (len(pairs), 5)), dtype=torch.float32)
        for pair, row in zip(pairs, logits, strict=True):
            table[images[batch.images[pair[0]]], *batch.slots[pair].tolist()] = row.clone()
        opinions.append(transfer.observe(graphs, np.array(images), batch, pairs, logits))
    new = graphs.with_relations(transfer.relabel(graphs, opinions))
    ours = [(i, *row) for i, sample in enumerate(new) for row in sample.graph.relations.tolist()]
    assert sorted(ours) == sorted(obvious_transfer(scenes, table, *shares))


def test_a_general_predicate_gives_way_to_an_informative_one():
    # Between these classes, predicate 0 has half of its instances and predicate 1 all of its own.
    scenes = [scene(0, 0, 0, 0, 1), replace(scene(0, 0, 0, 0), labels=np.ones(5, int))]
    graphs, batch = graph_set(scenes), batch_of(scenes)
    pairs, transfer = all_pairs(batch), IETrans(Statistics.of(graphs), internal=0.7, external=0)
    logits = torch.tensor([3.0, 0, 0, 0, 0]).repeat(len(pairs), 1)
    logits[:4, 1] = torch.tensor([0.1, 0.4, 0.2, 0.3])
    opinions = transfer.observe(graphs, np.arange(2), batch, pairs, logits)
    assert transfer.relabel(graphs, [opinions])[:, 2].tolist() == [0, 1, 0, 1, 1, 0, 0, 0, 0]


def test_sepirs_reweighting_has_a_mean_of_one():
    reweighting = Reweighting('predcls', mean_one=True)
    reweighting.fit(graph_set([scene(0, 0, 0, 1)]), seed=0)
    assert reweighting.class_weights[[0, 1, 4]].tolist() == pytest.approx([0.5, 1.5, 1])


@pytest.mark.parametrize(
    ('kind', 'priors'),
    [
        ('CB', [4 / 7, 2 / 7, 1 / 7, 0]),
        ('VB', [2 / 5, 2 / 5, 1 / 5, 0]),
        ('PB', [3 / 4, 1 / 4, None, None]),
        ('EB', [12**0.5 / (12**0.5 + 2**0.5), 2**0.5 / (12**0.5 + 2**0.5), None, None]),
    ],
)
def test_rtpb_adds_the_log_prior(kind, priors):
    rtpb = RTPB('predcls', kind)
    rtpb.fit(
        graph_set([scene(0, 0, 0, 1), replace(scene(0, 1, 2), labels=np.array([0, 1, 1, 1]))]), 0
    )
    expected = [0 if p is None else np.log(p + 0.001) for p in priors] + [np.log(0.02)]
    seen = HeadOutput(logits := torch.zeros(1, 5), torch.tensor([0, 0]))
    pairs = TrainingPairs(None, torch.tensor([[0, 1]]), seen, None, None)
    assert rtpb.adjust_logits(pairs, logits)[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize('head', HEADS)
def test_rtpb_changes_any_heads_loss_and_not_its_prediction(head):
    truth, results = scene(0, 0, 1), []
    for options in (None, {'model.debiasers.rtpb': dict(type='RTPB')}):
        torch.manual_seed(0)
        model = build_model(options=options, config=HEADS[head]).eval()
        for debiaser in model.debiasers:
            debiaser.fit(graph_set([truth]), 0)
        results.append(
            (
                model.loss_by_batch(batch_of([truth]))['loss_relation'],
                model.infer(batch_of([truth]))[2],
            )
        )
    assert results[0][0] != results[1][0]
    assert torch.equal(results[0][1], results[1][1])
