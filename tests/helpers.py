import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmsgg.config import load_config, model_config, stage_config
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.detectors import MMDetDetector
from mmsgg.registry import MODELS
from mmsgg.structures import GraphSet, Sample, SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / 'configs/stsgg/motif_vg.py'
HEADS = {
    name: ROOT / f'configs/stsgg/{name}_vg.py'
    for name in ('motif', 'vctree', 'bgnn', 'bgnn_gsl', 'hetsgg', 'hetsgg_gsl', 'penet')
} | {
    'transformer': ROOT / 'configs/baselines/plain_transformer_vg.py',
    'dtrans': ROOT / 'configs/baselines/plain_dtrans_vg.py',
    'lite': ROOT / 'configs/lite/lite_vg.py',
    'sepir': ROOT / 'configs/sepir/sepir_vg.py',
}
DEVICES = [
    'cpu',
    pytest.param('cuda', marks=pytest.mark.skipif(not torch.cuda.is_available(), reason='no GPU')),
]


def tiny_options(root):
    return {
        'dataset.data_root': str(root),
        'dataset.images': [40, 9, 11],
        'cache_dir': str(root / 'cache'),
        'train_cfg.max_iters': 12,
        'train_cfg.validations': 3,
        'train_dataloader.batch_size': 6,
        'default_hooks.pictures.limit': 1,
    }


def tiny_config(root, work_dir, options=None, config=CONFIG, **flags):
    options = tiny_options(root) | {'work_dir': str(work_dir)} | (options or {})
    flags = {'dataset': 'sample', 'detector': 'tiny'} | flags
    return load_config(config, options=options, **flags)


def tiny_flags(root):
    options = [f'{key}={value}'.replace(', ', ',') for key, value in tiny_options(root).items()]
    return ['--dataset', 'sample', '--detector', 'tiny', '--cfg-options', *options]


def python(*arguments, cwd=ROOT, timeout=300, **kwargs):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, timeout=timeout, **kwargs
    )


def dump(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def small_coco():
    """Two images, with ids from 0, with gaps and out of order."""
    return {
        'images': [
            {'id': 7, 'file_name': 'a.png', 'width': 100, 'height': 80},
            {'id': 0, 'file_name': 'b.png', 'width': 50, 'height': 60},
        ],
        'categories': [{'id': 5, 'name': 'cheval'}, {'id': 0, 'name': '人'}],
        'rel_categories': [{'id': 0, 'name': 'on'}, {'id': 9, 'name': 'near'}],
        'annotations': [
            {'id': 4, 'image_id': 0, 'category_id': 5, 'bbox': [1, 2, 10, 20]},
            {'id': 0, 'image_id': 7, 'category_id': 0, 'bbox': [10, 10, 30, 40]},
            {'id': 8, 'image_id': 0, 'category_id': 0, 'bbox': [20, 30, 5, 5]},
            {'id': 3, 'image_id': 7, 'category_id': 5, 'bbox': [20, 30, 60, 40]},
        ],
        'rel_annotations': [
            {'image_id': 0, 'subject_id': 8, 'object_id': 4, 'predicate_id': 9},
            {'image_id': 7, 'subject_id': 0, 'object_id': 3, 'predicate_id': 0},
        ],
    }


def vocabulary(classes=3, predicates=4):
    names = [
        tuple(f'{kind}{i}' for i in range(n)) for kind, n in (('c', classes), ('p', predicates))
    ]
    return Vocabulary(*names, tuple(range(1, classes + 1)), tuple(range(1, predicates + 1)))


def statistics(counts, classes=3):
    """Training statistics in which every relation goes from class 0 to class 1."""
    triplets = np.array([[0, 1, p, n] for p, n in enumerate(counts) if n])
    return Statistics(triplets, np.zeros((0, 3), int), np.array(counts), classes)


def graph(boxes, labels, relations, scores=None):
    relations = np.array(relations, dtype=np.int64).reshape(-1, 3)
    return SceneGraph(
        np.array(boxes, dtype=np.float32).reshape(-1, 4),
        np.array(labels, dtype=np.int64),
        relations,
        np.ones(len(labels)),
        np.ones(len(relations)) if scores is None else np.array(scores, dtype=float),
    )


def random_graph(rng, boxes, relations, classes=3, predicates=4):
    corners = rng.integers(0, 60, (boxes, 2))
    rows = rng.integers(0, [max(boxes, 1)] * 2 + [predicates], (relations if boxes else 0, 3))
    sides = rng.integers(0, 40, (boxes, 2))
    return graph(np.hstack([corners, corners + sides]), rng.integers(0, classes, boxes), rows)


def graph_set(graphs):
    def joined(name):
        arrays = [getattr(g, name) for g in graphs]
        return np.concatenate(arrays), np.cumsum([0, *map(len, arrays)])

    names, sizes = np.arange(len(graphs)).astype(str), np.full((len(graphs), 2), 100)
    objects = joined('boxes')[0], *joined('labels')
    return GraphSet('', vocabulary(), names, names, sizes, *objects, *joined('relations'))


def batch_of(graphs, detections=None):
    """A batch of 100x100 images, with outputs like a small detector's that follow the boxes.

    With a graph of ``detections`` for each image, it is a batch for SGDet.
    """
    samples = [Sample(i, '', (100, 100), g) for i, g in enumerate(graphs)]
    features = []
    for g in detections or graphs:
        generator = torch.Generator().manual_seed(int(g.boxes.sum()))
        shapes = {'objects': (len(g.boxes), 64 if detections else 32), 'map': (1, 4, 5, 32)}
        features.append({k: torch.randn(s, generator=generator).half() for k, s in shapes.items()})
        if detections:
            features[-1] |= dict(
                pyramid=torch.randn(28 * 28 + 14 * 14 + 7 * 7, 16, generator=generator).half(),
                grids=torch.tensor([[[28, 28, 4], [14, 14, 8], [7, 7, 16]]]),
                input_size=torch.tensor([[100, 100]]),
                detections=torch.tensor(g.boxes),
                logits=torch.randn(len(g.boxes), 4, generator=generator)
                + 3 * torch.eye(4)[g.labels],
            )
    return Batch.of(samples, features)


def build_model(task='predcls', detector='tiny', options=None, config=CONFIG):
    """A config's model with ST-SGG's pseudo-labeller, for 3 classes and 4 predicates."""
    cfg = load_config(config, task, 'sample', detector=detector, options=options)
    cfg.stages.setdefault('self_train', load_config(CONFIG).stages.self_train)
    supplied = dict(vocabulary=vocabulary(), statistics=statistics([9, 5, 2, 0]))
    model = MODELS.build(model_config(stage_config(cfg, 'self_train')), default_args=supplied)
    model.init_weights(detector_loaded=isinstance(model.detector, MMDetDetector))
    return model


def scenes(numbers, seed=0, size=(320, 240)):
    """A COCO file in which image k has four random boxes, whatever else the file holds."""
    coco = {key: [] for key in ('images', 'annotations', 'rel_annotations')}
    for key, names in (
        ('categories', ['cup', 'table', 'cat']),
        ('rel_categories', ['above', 'below', 'left of', 'right of']),
    ):
        coco[key] = [dict(id=i, name=name) for i, name in enumerate(names, 1)]
    for k in numbers:
        rng = np.random.default_rng([seed, k])
        coco['images'].append(dict(id=k, file_name=f'img/{k}.png', width=size[0], height=size[1]))
        boxes = (rng.uniform(0, [0.7, 0.7, 0.2, 0.2], (4, 4)) + np.array([0, 0, 0.1, 0.1])) * (
            size * 2
        )
        coco['annotations'] += [
            dict(id=4 * k + i, image_id=k, category_id=int(rng.integers(1, 4)), bbox=box)
            for i, box in enumerate(boxes.round().tolist())
        ]
        for i in range(3):
            dx, dy = boxes[i, :2] - boxes[i + 1, :2]
            predicate = 3 + int(dx > 0) if abs(dx) > abs(dy) else 1 + int(dy > 0)
            ends = dict(subject_id=4 * k + i, object_id=4 * k + i + 1)
            coco['rel_annotations'].append(dict(image_id=k, predicate_id=predicate, **ends))
    return coco


def noise(path, seed, size=(320, 240), **options):
    """Write a picture that is the same for the same seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    small = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(small).resize(size, Image.Resampling.NEAREST).save(path, **options)
    return path


def own_config(data_root, work_dir, options=None, config='lite_vg.py', **flags):
    """A short run on a user's COCO data, without downloads and by default without pixels."""
    options = {
        'work_dir': str(work_dir),
        'cache_dir': str(work_dir.parent / 'cache'),
        'word_vectors.type': 'LearnedWordVectors',
        'train_cfg.max_iters': 6,
        'train_cfg.validations': 1,
        'default_hooks.pictures.limit': 0,
    } | (options or {})
    flags = {'dataset': 'coco', 'detector': 'layout', 'data_root': str(data_root)} | flags
    return load_config(config, options=options, **flags)


def assert_learned(work_dir, steps):
    """The last stage took so many steps, and its optimiser saw finite gradients, not all zero."""
    stage = Checkpoint.read(work_dir / 'model.safetensors').info['stage']
    latest = Checkpoint.read(work_dir / stage / 'latest.safetensors')
    assert latest.info['iter'] == steps
    assert all(weight.isfinite().all() for weight in latest.weights.values())
    states = latest.training['optimizer']['state'].values()
    means = [state.get('exp_avg', state.get('momentum_buffer')) for state in states]
    assert all(mean.isfinite().all() for mean in means)
    assert any(mean.any() for mean in means)
