"""Files that a release wrote must open in every later one. Never regenerate those in released/.

The model there is a very narrow SGCls Motif, trained on the synthetic sample.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.predictions import read_predictions
from mmsgg.registry import MODELS
from mmsgg.structures import Sample
from mmsgg.structures.batch import Batch

from .helpers import graph

RELEASED = Path(__file__).with_name('released')


@torch.no_grad()
def predict_from_the_file_alone(path):
    saved = Checkpoint.read(path)
    supplied = dict(vocabulary=saved.vocabulary, statistics=saved.statistics)
    model = MODELS.build(saved.config, default_args=supplied).eval()
    saved.load_into(model, path)
    image = Image.radial_gradient('L').convert('RGB')
    given = graph([[20, 120, 150, 200], [40, 90, 70, 125], [180, 150, 230, 200]], [0] * 3, [])
    features = model.detector(**model.detector.prepare(image, given.boxes))
    return model.predict_by_batch(Batch.of([Sample(1, '', image.size, given)], [features]))[
        0
    ], saved


def test_format_1():
    ours, saved = predict_from_the_file_alone(RELEASED / 'checkpoint_v1.safetensors')
    (then,) = read_predictions(
        RELEASED / 'predictions_v1.json', saved.vocabulary, lambda _, g: g
    ).values()
    assert np.array_equal(ours.labels, then.labels)
    assert np.array_equal(ours.relations[:5], then.relations[:5])
    np.testing.assert_allclose(ours.relation_scores, then.relation_scores, rtol=1e-3)
    assert saved.training['optimizer']['state']
