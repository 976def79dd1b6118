"""Pictures show every triplet, and their labels do not cover each other."""

from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from mmsgg.inference import draw_result
from mmsgg.visualization.canvas import Canvas


@pytest.fixture
def drawn(monkeypatch):
    """The arguments of each call of ``Canvas.text`` and ``Canvas.label``."""
    calls = {'text': [], 'label': []}
    for name, seen in calls.items():
        original = getattr(Canvas, name)

        def spy(self, *args, method=original, seen=seen, **options):
            seen.append(args)
            method(self, *args, **options)

        monkeypatch.setattr(Canvas, name, spy)
    return calls


def record(pairs, name='thing'):
    count = int(np.max(pairs, initial=2)) + 1
    return dict(
        bboxes=[[90, 40, 100, 50]] * count,
        label_names=[name] * count,
        scores=[1] * count,
        relations=[[s, o, 0, 0.5] for s, o in pairs],
        triplets=[[name, f'p{k}', name] for k in range(len(pairs))],
    )


@pytest.mark.parametrize(
    ('pairs', 'name'),
    [
        ([(0, 1), (1, 0), (2, 2)], '$x_$'),
        ([(0, k + 1) for k in range(20)], 'a very long name ' * 5),
        ([(2 * k, 2 * k + 1) for k in range(53)], 'thing'),
    ],
)
def test_all_is_drawn_and_no_label_covers_another(drawn, pairs, name):
    assert draw_result(record(pairs, name), Image.new('RGB', (200, 100))).shape == (640, 1300, 3)
    shown = pairs[:50]
    boxes, texts, *_ = zip(*drawn['label'], strict=True)
    assert len(texts) == len(shown) + 2 * len(np.unique(shown))
    assert {f'p{k}' for k in range(len(shown))} <= set(texts)
    assert np.min(boxes) >= 0
    assert (np.array(boxes) <= (1300, 640, 1300, 640)).all()
    assert not any(
        (a[:2] < b[2:]).all() and (b[:2] < a[2:]).all() for a, b in combinations(boxes, 2)
    )
    lines = [text for _, text, *_ in drawn['text']]
    assert sum(line.endswith('(0.50)') for line in lines) == len(shown)
    assert ('and 3 more, not drawn' in lines) == (len(pairs) > 50)


@pytest.mark.parametrize('size', [(1, 1), (5000, 2), (30, 400)])
def test_a_graph_without_relations(drawn, size):
    draw_result(record([]), Image.new('L', size))
    assert len(drawn['label']) == 3
    draw_result({key: [] for key in record([])}, Image.new('RGB', size))
    assert [text for _, text, *_ in drawn['text']].count('No relations') == 2
