import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmsgg.config import load_config
from mmsgg.engine.stages import open_stage
from mmsgg.engine.stages.self_train import sized
from mmsgg.models import PooledCrossEntropy, SeparateCrossEntropy
from mmsgg.models.ops.lstm import run_in_lanes
from mmsgg.models.pseudo_labellers import CATM, Evidence, PseudoLabeller
from mmsgg.models.task_modules.pairs import PairSampler
from mmsgg.utils import InputError

from ..helpers import CONFIG, batch_of, dump, random_graph, scenes, statistics

LEARNED = dict(_delete_=True, type='LearnedWordVectors', dim=2)


@pytest.mark.parametrize('order', [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize(('alpha_inc', 'alpha_dec'), [(1, 1), (0.8, 0.4)])
def test_momentum_of_the_papers_example(order, alpha_inc, alpha_dec):
    catm = CATM(statistics(np.array([50, 40, 10])[order]), alpha_inc, alpha_dec)
    assert catm.rate_inc.tolist() == pytest.approx(np.array([1, 0.8, 0.2])[order] ** alpha_inc)
    assert catm.rate_dec.tolist() == pytest.approx(np.array([0.2, 0.8, 1])[order] ** alpha_dec)


def test_thresholds_of_the_papers_example():
    catm = CATM(statistics([50, 40, 10]), 1, 1, initial=0.5)
    one, none = torch.ones(3), torch.zeros(3)
    # A candidate at 0.9 passes; the one at 0.1 beside it does not pull the threshold down.
    catm.update(Evidence(2 * one, one, one, 0.9 * one))
    assert catm.thresholds.tolist() == pytest.approx([0.9, 0.82, 0.58])
    catm.update(Evidence(none, none, none, none))
    assert catm.thresholds.tolist() == pytest.approx([0.9, 0.82, 0.58])
    catm.update(Evidence(one, 0.4 * one, none, none))
    assert catm.thresholds.tolist() == pytest.approx([0.8, 0.484, 0.4])


def test_an_unseen_predicate_freezes_no_threshold():
    catm = CATM(statistics([100, 0]), 1, 1)
    assert catm.rate_inc.tolist() == pytest.approx([1, 0.01])
    assert catm.rate_dec.tolist() == pytest.approx([0.01, 1])


def obvious_step(thresholds, counts, batch, pairs, logits, labels):
    """Return the new labels and thresholds, one pair at a time."""
    background, labels, candidates = len(counts), labels.tolist(), []
    for row, (s, o) in enumerate(pairs.tolist()):
        a, b = batch.boxes[s].tolist(), batch.boxes[o].tolist()
        overlapping = min(a[2], b[2]) > max(a[0], b[0]) and min(a[3], b[3]) > max(a[1], b[1])
        if labels[row] == background and overlapping:
            probs = logits[row].softmax(0).tolist()[:background]
            candidates.append((max(probs), probs.index(max(probs)), int(batch.images[s]), row))
    ranked, updated = sorted(counts, reverse=True), list(thresholds)
    for c, count in enumerate(counts):
        own = sorted((x for x in candidates if x[1] == c), reverse=True)
        passing = [x for x in own if x[0] >= thresholds[c]]
        for image in range(len(batch.counts)):
            for *_, row in [x for x in passing if x[2] == image][:3]:
                labels[row] = c
        if passing:
            rate, group = (count / ranked[0]) ** 0.8, passing
        else:
            rate, group = (ranked[-1 - ranked.index(count)] / ranked[0]) ** 0.4, own
        if group:
            updated[c] = (1 - rate) * thresholds[c] + rate * np.mean([x[0] for x in group])
    return labels, updated


@given(st.integers(0, 2**32))
def test_agrees_with_an_obvious_implementation(seed):
    rng = np.random.default_rng(seed)
    counts = rng.choice(np.arange(1, 200), 4, replace=False).tolist()
    labeller = PseudoLabeller(statistics(counts), dict(type='CATM', alpha_inc=0.8, alpha_dec=0.4))
    thresholds, given_so_far = [1e-6] * 4, np.zeros(4)
    for _ in range(5):
        batch = batch_of([random_graph(rng, rng.integers(0, 13), 5) for _ in range(3)])
        pairs, labels = PairSampler()(batch, 4)
        logits = torch.tensor(rng.normal(0, 2, (len(pairs), 5)), dtype=torch.float32)
        expected, thresholds = obvious_step(thresholds, counts, batch, pairs, logits, labels)
        new, pseudo = labeller(batch, pairs, logits, labels)
        labeller.step()
        given_so_far += np.bincount(new[pseudo], minlength=4)
        assert new.tolist() == expected
        assert torch.equal(pseudo, new != labels)
        assert labeller.policy.thresholds.tolist() == pytest.approx(thresholds, abs=1e-5)
        assert labeller.counts.tolist() == given_so_far.tolist()


def test_the_loss_is_pooled_over_all_pairs():
    logits = torch.tensor([[0.5, 0.25, 0.25]]).log().expand(3, 3)
    loss = PooledCrossEntropy(beta=0.1)(
        logits, torch.tensor([0, 2, 1]), torch.tensor([0, 0, 1]) > 0
    )
    assert loss.item() == pytest.approx((np.log(2) + np.log(4) + 0.1 * np.log(4)) / 3)


def test_eq_1_adds_three_means():
    logits = torch.tensor([[0.5, 0.25, 0.25]]).log().expand(4, 3)
    labels, pseudo = torch.tensor([0, 1, 2, 0]), torch.tensor([0, 0, 0, 1]) > 0
    loss = SeparateCrossEntropy(beta=0.1)(logits, labels, pseudo)
    assert loss.item() == pytest.approx(np.log(2) * (1.5 + 2 + 0.1))


def test_eq_2_follows_all_candidates_at_one_rate():
    catm, one = CATM(statistics([50, 10]), 1, 1, 0.7, rate=0.5, follow_all=True), torch.ones(2)
    catm.update(Evidence(2 * one, one, one, 0.9 * one))
    assert catm.thresholds.tolist() == pytest.approx([0.6, 0.6])


@pytest.mark.parametrize(
    ('policy', 'due', 'expected'),
    [
        (dict(type='ConstantThreshold', share=0.5), [0], [0.5, 0.5, 0.5]),
        (dict(type='ClassThresholds', share=0.5), [0], [0.7, 0.2, 0.5]),
        (dict(type='FrequencyWeightedThresholds', share=0.5), [0], [0.85, 0.35, 0.3]),
        (dict(type='RisingThresholds', share=0.5, half_life=1), [0], np.sqrt([0.7, 0.2, 0.5])),
        (dict(type='ValidationMeanThresholds', interval=2), [0, 2], [0.6, 0.15, 1]),
        (dict(type='CATM', alpha_inc=1, alpha_dec=1, initial='validation'), [0], [0.9, 0.2, 0.9]),
    ],
)
def test_thresholds_from_validation_confidences(policy, due, expected):
    policy = PseudoLabeller(statistics([10, 5, 1]), policy).policy
    assert [step for step in range(4) if policy.calibrates_at(step)] == due
    policy.calibrate(torch.tensor([0.9, 0.1, 0.5, 0.7, 0.2, 0.3]), torch.tensor([0, 1, 0, 0, 1, 0]))
    policy.update(Evidence(*torch.zeros(4, 3)))
    assert policy.thresholds.tolist() == pytest.approx(expected)


@pytest.mark.parametrize('bidirectional', [False, True])
@pytest.mark.parametrize('lengths', [[1], [4, 4], [9, 5, 3, 3, 2, 1, 1, 1], [3, 2, 1, 1]])
def test_sequences_that_share_a_lane_do_not_see_each_other(lengths, bidirectional):
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(5, 4, bidirectional=bidirectional)
    packed = torch.nn.utils.rnn.pack_sequence([3 * torch.randn(n, 5) for n in lengths])
    inputs = [packed.data.requires_grad_(), *lstm.parameters()]
    ours, plain = (
        [outputs, *torch.autograd.grad(outputs.square().sum(), inputs)]
        for outputs in (
            run_in_lanes(lstm, packed.data, packed.batch_sizes.tolist()),
            lstm(packed)[0].data,
        )
    )
    torch.testing.assert_close(ours, plain)


def second_stage(folder, options, detector='layout', config=CONFIG):
    """Its stage and config, on 20 training images, from which on a dataset counts as large."""
    for split, numbers in (('train', range(20)), ('val', [20]), ('test', [21])):
        dump(folder / f'{split}.json', scenes(numbers))
    options = {'stages.self_train.large_dataset.images': 20, 'cache_dir': str(folder)} | options
    cfg = load_config(config, None, 'coco', str(folder), detector, options)
    stage, own = open_stage(cfg, 'self_train')
    own.stage, own.work_dir = 'self_train', str(folder / 'self_train')
    return stage, own


@pytest.mark.parametrize(
    ('options', 'detector', 'steps', 'rate'),
    [
        ({}, 'layout', 1200, 2e-4),
        ({}, 'x101', 50_000, 0.06),
        ({'stages.self_train.large_dataset.images': 21}, 'layout', 50_000, 4e-3),
        ({'stages.self_train.large_dataset': None}, 'layout', 50_000, 4e-3),
        ({'train_cfg.epochs': 9}, 'layout', None, 2e-4),
        ({'optim_wrapper.optimizer.lr': 0.1}, 'layout', 1200, 0.1),
        ({'stages.self_train.train_cfg.max_iters': 5000}, 'layout', 5000, 2e-4),
    ],
)
def test_a_compact_model_is_fine_tuned_on_a_large_dataset(tmp_path, options, detector, steps, rate):
    own = sized(second_stage(tmp_path, options, detector)[1])
    assert own.train_cfg.max_iters == steps
    assert own.optim_wrapper.optimizer.lr == pytest.approx(rate)


def test_the_control_trains_as_briefly_and_writes_that_into_its_config(tmp_path):
    control = CONFIG.parent / 'ablations/motif_control_vg.py'
    options = {'stages.self_train.large_dataset.max_iters': 1, 'word_vectors': LEARNED}
    stage, own = second_stage(tmp_path, options, config=control)
    assert stage.train(own).iter == 1
    assert 'lr=0.0002' in (tmp_path / 'self_train/config.py').read_text()


@pytest.mark.parametrize(
    ('option', 'message'), [('lr_facter', 'Did you mean'), ('max_iters', 'not a number above 0')]
)
def test_a_wrong_option_for_large_datasets_is_refused(tmp_path, option, message):
    with pytest.raises(InputError, match=message):
        second_stage(tmp_path, {f'stages.self_train.large_dataset.{option}': 0})
