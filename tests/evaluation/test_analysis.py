"""The error analysis, the bootstrap that reads it, and the tables of a comparison."""

import csv
import html
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mmsgg.analysis import Difference, paired_bootstrap, read_analysis, read_outcomes
from mmsgg.analysis.bootstrap import resampled
from mmsgg.analysis.errors import diagnose
from mmsgg.analysis.files import analysis_of
from mmsgg.apis import evaluate
from mmsgg.evaluation import Scorer
from mmsgg.evaluation.outcomes import Outcomes
from mmsgg.experiments.tables import Row, Table
from mmsgg.utils import InputError

from ..helpers import dump, graph, small_coco, statistics, vocabulary
from . import reference
from .test_files import record
from .test_scorer import noisy_case


def analysed(cases, **options):
    scorer = Scorer(vocabulary(), statistics([9, 5, 2, 0]), **options)
    records = [scorer.match(*case) for case in cases]
    images = zip(range(len(cases)), records, (diagnose(*case) for case in cases), strict=True)
    return scorer.summarize(records), analysis_of(scorer, images)


def outcomes(hits, predicates=None, width=1):
    """One true triplet in each image."""
    ranks, images = np.where(hits, 0, np.inf), np.arange(len(hits))
    predicates = 0 * images if predicates is None else predicates
    return Outcomes(('p',) * width, images, predicates, {'': ranks, 'ng-': ranks}, {}, {})


def test_each_miss_has_its_cause():
    boxes = [[20 * i, 0, 20 * i + 9, 9] for i in range(5)]
    true = [[0, 1, 0], [0, 3, 0], [0, 2, 0], [1, 0, 1], [0, 4, 2]]
    rows = [[0, 1, 0], [0, 3, 0], [0, 2, 0], [1, 0, 3], [1, 0, 1]]
    moved = [*boxes[:3], [0, 50, 9, 59], boxes[4]]
    found = graph(moved, [0, 0, 1, 0, 0], rows, [0.9, 0.6, 0.3, 0.2, 0.1])
    truth = graph(boxes, [0] * 5, true)
    analysis = analysed([(truth, found)])[1]
    (image,) = analysis['images']
    assert image['causes'] == [None, 'box', 'label', 'predicate', 'rank']
    assert image['predicted'] == ['p0', None, None, 'p3', None]
    assert analysis['misses']['20'] == dict(recalled=1, box=1, label=1, predicate=1, rank=1)
    assert analysis['confusion'][0] == ['p0', None, 2]
    assert dict(threshold=0.5, triplets=2, precision=50, recall=20) in analysis['precision']

    # The scores of the annotated pairs tell what a pair past the K best would have been.
    for predicate, cause in ((2, 'rank'), (1, 'predicate')):
        asked = replace(found, given_pairs=graph(moved, found.labels, [[0, 4, predicate]]))
        (image,) = analysed([(truth, asked)])[1]['images']
        assert (image['causes'][-1], image['predicted'][-1]) == (cause, f'p{predicate}')


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_file_gives_back_the_scores_and_the_precision_of_plain_loops(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    cases = [noisy_case(rng) for _ in range(3)]
    scores, analysis = analysed(cases, vrd=True, novel=dict(predicates=['p1'], classes=['c0']))
    path = dump(tmp_path_factory.mktemp('analysis') / 'analysis.json', analysis)
    recalls = read_outcomes(path)[1].recalls(by_predicate=True)
    again = {key: recall.value() for key, recall in recalls.items()}
    assert again == {key: scores[key] for key in again}
    assert {'zR@50', 'tail-mR@50', 'novel-obj-R@50', 'vrd-rel-R@50', 'R@50/p1'} < again.keys()
    assert np.mean([image['R@20'] for image in analysis['images']]) == pytest.approx(scores['R@20'])
    right = [
        any(reference.overlap(triplet, true) >= 0.5 for true in reference.triplets(truth))
        for truth, found in cases
        for triplet in reference.best(found, 1, 100)
        if triplet['score'] >= 0.7
    ]
    (row,) = (row for row in analysis['precision'] if row['threshold'] == 0.7)
    assert row['precision'] == (pytest.approx(100 * np.mean(right)) if right else None)


def test_any_prediction_file_can_be_analysed(tmp_path):
    files = dump(tmp_path / 'gt.json', small_coco()), dump(tmp_path / 'pred.json', [record()])
    evaluate(*files, analysis=tmp_path / 'a.json')
    images = read_analysis(tmp_path / 'a.json')['images']
    assert [(one['image_id'], one['causes']) for one in images] == [(7, [None]), (0, ['box'])]
    for content, message in (({'format_version': 2}, 'newer mmsgg'), ([], 'no error analysis')):
        with pytest.raises(InputError, match=message):
            read_analysis(dump(tmp_path / 'a.json', content))


def test_a_draw_scores_as_the_repeated_images_do():
    rng = np.random.default_rng(0)
    scorer = Scorer(vocabulary(), details=False, vrd=True)
    records, counts = [scorer.match(*noisy_case(rng)) for _ in range(20)], rng.integers(0, 4, 20)
    expected = scorer.summarize(np.repeat(records, counts))
    recalls = scorer.outcomes(records).recalls()
    for key in ('R@20', 'mR@20', 'ng-mR@50', 'vrd-rel-R@50'):
        assert resampled(recalls[key], counts[:, None] * 1.0) == pytest.approx([expected[key]])


def test_the_interval_is_that_of_paired_images():
    rng = np.random.default_rng(0)
    theirs = rng.random(900) < 0.5
    ours = theirs ^ (rng.random(900) < 0.1)
    gains = 100 * (ours * 1.0 - theirs)
    reach = 1.96 * gains.std() / 30
    found = paired_bootstrap([outcomes(ours)], [outcomes(theirs)], ['R@20', 'F@20', 'mAP'])
    expected = gains.mean() + np.array([0, -reach, reach])
    assert found == {key: pytest.approx(expected, abs=0.1 * reach) for key in ('R@20', 'F@20')}


def test_a_rare_predicate_does_not_shrink_the_gain_in_mean_recall():
    predicates = np.arange(100).clip(max=9)  # nine predicates have one image each
    ours, theirs = (outcomes(hits, predicates, 10) for hits in (predicates >= 0, predicates == 9))
    assert paired_bootstrap([ours], [theirs], ['mR@20'])['mR@20'] == pytest.approx([90] * 3)


def test_the_interval_spans_the_seeds():
    good, bad = outcomes(np.ones(50, bool)), outcomes(np.zeros(50, bool))
    # Student's interval for 100, 100, 0 and 0.
    reach = 3.182 * np.std([100, 100, 0, 0], ddof=1) / 2
    found = paired_bootstrap([good, good, bad, bad], [bad], ['R@20'], draws=20_000)['R@20']
    assert found == pytest.approx([50, 50 - reach, 50 + reach], abs=0.05 * reach)
    assert paired_bootstrap([good, bad], [good, bad], ['R@20'], True)['R@20'] == (0, 0, 0)


def test_the_three_forms_of_a_table(tmp_path):
    rows = [
        Row('a_1', [{'R@50': 50.0}, {'R@50': 52.0}], {'R@50': Difference(2, -0.5, 4.25)}),
        Row('=[b] 5%&é', [{'R@50': 49.0}]),
    ]
    Table(rows, ['R@50'], 'b').write(tmp_path / 't')
    lines = (tmp_path / 't.md').read_text(encoding='utf-8').splitlines()
    assert [re.sub(' +', ' ', line) for line in lines[2::2]] == [
        '| a_1 | 2 | 51.0 ± 1.4 |',
        '| a_1 vs b | | +2.00 [-0.50, +4.25] |',
    ]
    assert (tmp_path / 't.tex').read_text(encoding='utf-8').splitlines()[4:8] == [
        r'a\_1 & 2 & $51.0 \pm 1.4$ \\',
        r'={[}b] 5\%\&é & 1 & $49.0$ \\',
        r'\midrule',
        r'a\_1 vs b &  & $+2.00$ $[-0.50, +4.25]$ \\',
    ]
    assert list(csv.reader((tmp_path / 't.csv').read_text('utf-8-sig').splitlines()))[1:] == [
        ['a_1', '2', '51.0', str(2**0.5), '2', '-0.5', '4.25'],
        ["'=[b] 5%&é", '1', '49.0', '', '', '', ''],
    ]


@given(st.text('a_*|\\`<>[]()!&;#~$ \n', min_size=1).filter(str.strip))
def test_a_name_stays_text_in_markdown(name):
    table = Table([Row(name, [{'x': 1.0}])], ['x']).markdown()
    page = MarkdownIt('commonmark').enable(['table', 'strikethrough']).render(table)
    cells = re.findall(r'<td[^>]*>([^<]*)</td>', page)
    assert list(map(html.unescape, cells)) == [' '.join(name.split()), '1', '1.0']
