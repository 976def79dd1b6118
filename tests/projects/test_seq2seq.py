import itertools
from collections import Counter
from dataclasses import replace

import pytest
import torch

from mmsgg.models.task_modules.ranking import rank_graphs
from projects.seq2seq import Seq2SeqHead
from projects.seq2seq.decoder import Sequences
from projects.seq2seq.policy_gradient import log_likelihoods, rewards, self_critical_loss
from projects.seq2seq.seq2seq_head import shuffled_truth

from .published import inputs, spec


def small_head(**options):
    sizes = dict(hidden_dim=16, pair_width=8, encoder_layers=1, decoder_layers=1)
    return Seq2SeqHead(spec(), **sizes | options).eval()


def test_the_rewards_of_a_worked_example():
    truth = torch.zeros(6, 4, dtype=torch.bool)
    truth[[0, 1, 2, 2, 5], [0, 0, 0, 3, 1]] = True
    images = torch.tensor([0, 0, 0, 0, 1, 1])
    rows, predicates = torch.tensor(
        [[[2, 3, 1], [5, 4, 6], [6] * 3], [[3, 0, 2], [1, 0, 0], [0] * 3]]
    )
    found = rewards(Sequences(rows, predicates), truth, images, mean_share=0.25)
    # The first image recalls one relation of four, and one predicate of two.
    assert found.tolist() == pytest.approx([0.75 / 4 + 0.25 / 2, 1, 0])


def test_teacher_forcing_never_shows_a_pair_its_own_triplet():
    truth, images = torch.rand(40, 4) < 0.15, torch.arange(40) // 15
    sequences, steps = shuffled_truth(truth, images, count=4)
    related = truth.any(1)
    assert torch.equal(sequences.steps(40)[related], steps[related])
    assert sorted(sequences.rows[sequences.rows < 40].tolist()) == related.nonzero()[:, 0].tolist()
    assert truth[related, sequences.predicates[images, steps][related]].all()

    head = small_head()
    scene, first = head.encode(*inputs((3,))), torch.tensor([[[0, 1, 2]], [[0, 1, 2]]])
    states = [
        head.decoder.read(scene, Sequences(*own)) for own in (first, first.where(first != 1, 3))
    ]
    assert torch.equal(states[0][:, :2], states[1][:, :2])
    assert not torch.allclose(states[0][:, 2], states[1][:, 2])


@torch.no_grad()
def test_the_ranking_is_the_order_of_plain_greedy_decoding():
    head = small_head(length=9, decoder_layers=2)
    batch, features, pairs = inputs((4, 1, 3))
    scores = torch.linspace(0.5, 1, 8)
    features = replace(features, class_probs=features.class_probs * scores[:, None])
    scene, emitted = head.encode(batch, features, pairs), []
    for _ in range(9):  # of the first image, reading the whole sequence again for each triplet
        so_far = torch.tensor(emitted, dtype=torch.long).view(-1, 2).T[:, None].expand(-1, 3, -1)
        state = head.decoder.read(scene, Sequences(*so_far))[0, -1]
        probs = head.decoder.score(scene, state).softmax(1)[:12, :4]
        probs *= scores[pairs[:12]].prod(1, keepdim=True)
        probs[[row for row, _ in emitted]] = 0
        emitted.append(divmod(probs.argmax().item(), 4))
    logits = head(batch, features, pairs).predicate_logits
    ranked = rank_graphs(batch, batch.labels, scores, pairs, logits, 100)[0].relations.tolist()
    best = {}
    for *pair, predicate in ranked:
        best.setdefault(tuple(pair), predicate)
    assert list(best.items())[:9] == [(tuple(pairs[row].tolist()), p) for row, p in emitted]
    assert len(best) == 12


@torch.no_grad()
def test_sequences_are_sampled_with_their_likelihood():
    head, copies = small_head(unseen_factor=0.3), 3200
    one = head.encode(*inputs((2,)))
    scene = one._replace(
        memory=one.memory.expand(copies, -1, -1),
        padding=one.padding.expand(copies, -1),
        images=torch.arange(2 * copies) // 2,
        ends=torch.cat([one.ends[:2].repeat(copies, 1), one.ends[2:]]),
        hidden=5 * one.hidden.repeat(copies, 1),
        bias=one.bias.repeat(copies, 1),
        confidence=one.confidence.repeat(copies),
    )
    sampled = head.decoder.decode(scene, 5, sample=True)
    keys = list(map(tuple, torch.cat([sampled.rows % 2, sampled.predicates], 1).tolist()))
    chances = dict(zip(keys, log_likelihoods(head.decoder, scene, sampled).exp(), strict=True))
    assert {key[:2] for key in keys} == set(itertools.permutations(range(2)))
    assert 0.98 < sum(chances.values()) < 1.0001
    assert max(abs(n / copies - chances[key]) for key, n in Counter(keys).items()) < 0.02


def test_the_policy_gradient_alone_raises_the_reward():
    head = small_head(unseen_factor=1)
    scene = head.encode(*inputs((2,) * 32))
    truth = torch.eye(4, dtype=torch.bool)[[2] * 64]
    optimiser = torch.optim.Adam(head.parameters(), lr=0.05)
    head.classify.bias.data[2] = -1

    def reward():
        return rewards(head.decoder.decode(scene, 2), truth, scene.images, 0.5).mean()

    assert reward() < 0.1
    for _ in range(15):
        optimiser.zero_grad()
        self_critical_loss(head.decoder, scene, truth, 2, 0.5).backward()
        optimiser.step()
    assert reward() > 0.9
    assert all(weight.grad is None for weight in head.context.parameters())
