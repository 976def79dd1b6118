import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from mmsgg.config import load_config
from mmsgg.datasets import read_coco
from mmsgg.datasets.cache import DetectorCache
from mmsgg.registry import MODELS
from mmsgg.utils import InputError
from mmsgg.utils.images import load_image

from ..helpers import CONFIG, dump, small_coco

BOTH = np.arange(2)


@pytest.fixture
def graphs(tmp_path):
    graphs = read_coco(dump(tmp_path / 'data/train.json', small_coco()))
    for sample in graphs:
        Image.new('RGB', sample.size, 'red').save(sample.path, 'BMP')
    return graphs


def open_cache(tmp_path, nudge=0, **changes):
    """Return a cache of the tiny detector, and the list of images that it goes on to prepare."""
    config = load_config(CONFIG, detector='tiny').to_dict()['detector'] | changes
    detector, prepared = MODELS.build(config), []
    detector.init_weights()
    detector.backbone.first.bias.data += nudge
    prepare = detector.prepare
    detector.prepare = lambda image, boxes: prepared.append(image.size) or prepare(image, boxes)
    return DetectorCache(tmp_path / 'cache', detector, config), prepared


def test_entries_hold_the_outputs_and_are_reused(tmp_path, graphs):
    cache, _ = open_cache(tmp_path)
    keys = cache.outputs(graphs, BOTH, 'train').keys
    sample, detector = graphs[1], cache.detector.cpu()
    direct = detector(**detector.prepare(load_image(sample.path, sample.size), sample.graph.boxes))
    for name, value in cache.outputs(graphs, BOTH, 'train')(1).items():
        torch.testing.assert_close(value.float(), direct[name], atol=1e-2, rtol=1e-2)
    assert len(list((tmp_path / 'data').iterdir())) == 3

    torch.manual_seed(1)
    moved = read_coco(shutil.copytree(tmp_path / 'data', tmp_path / 'moved') / 'train.json')
    again, prepared = open_cache(tmp_path)
    assert again.outputs(moved, BOTH, 'train').keys.tolist() == keys.tolist()
    assert (again.folder, prepared) == (cache.folder, [])


def test_changed_inputs_meet_no_old_entry(tmp_path, graphs):
    cache, _ = open_cache(tmp_path)
    keys = cache.outputs(graphs, BOTH, 'train').keys
    boxes = graphs.boxes.copy()
    boxes[0, 0] += 1
    assert (cache.outputs(replace(graphs, boxes=boxes), BOTH, 'train').keys == keys).tolist() == [
        False,
        True,
    ]

    sample, before = graphs[1], Path(graphs[1].path).stat()
    Image.new('RGB', sample.size, 'blue').save(sample.path, 'BMP')
    os.utime(sample.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (cache.outputs(graphs, BOTH, 'train').keys == keys).tolist() == [True, False]

    assert open_cache(tmp_path, crop_size=16)[0].folder != cache.folder
    assert open_cache(tmp_path, nudge=1e-3)[0].folder != cache.folder


def test_an_interrupted_fill_continues(tmp_path, graphs, monkeypatch):
    cache, _ = open_cache(tmp_path)
    cache.outputs(graphs, BOTH[:1], 'train')
    cache._keys(graphs, BOTH)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, 'fsync', interrupt)
        cache.outputs(graphs, BOTH, 'train')
    assert len([path for path in cache.folder.rglob('*') if path.is_file()]) == 1
    cache, prepared = open_cache(tmp_path)
    cache.outputs(graphs, BOTH, 'train')
    assert set(prepared) == {graphs[1].size}


def test_faults_are_named(tmp_path, graphs, monkeypatch):
    cache, _ = open_cache(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r'needs 0\.5 GB more'):
        patch.setattr(shutil, 'disk_usage', lambda path: SimpleNamespace(free=1000))
        cache.outputs(graphs, BOTH, 'train')
    (tmp_path / 'data/b.png').write_bytes((tmp_path / 'data/b.png').read_bytes()[:900])
    with pytest.raises(InputError, match=r'image 0: .*b\.png cannot be read'):
        cache.outputs(graphs, BOTH, 'train')
    (tmp_path / 'data/b.png').unlink()
    with pytest.raises(InputError, match=r'train\.json: image 0: its file .*b\.png is missing'):
        cache.outputs(graphs, BOTH, 'train')


@pytest.mark.parametrize(
    'damage', [lambda data: b'', lambda data: data[:-9], lambda data: data[:-9] + b'\1' + data[-8:]]
)
def test_a_damaged_entry_is_computed_again(tmp_path, graphs, damage):
    read = open_cache(tmp_path)[0].outputs(graphs, BOTH[:1], 'train')
    (path,) = tmp_path.glob('cache/Crop*/*/*')
    expected, whole = read(0), path.read_bytes()
    path.write_bytes(damage(whole))
    read = open_cache(tmp_path)[0].outputs(graphs, BOTH[:1], 'train')  # the first has it in memory
    torch.testing.assert_close(read(0), expected, rtol=0, atol=0)
    assert path.read_bytes() == whole


@torch.no_grad()
def test_visual_genome_fits_in_40_gb():
    detector = MODELS.build(load_config(CONFIG).detector).eval()
    boxes = np.tile(np.float32([0, 0, 50, 50]), (12, 1))  # its average
    outputs = detector(**detector.prepare(Image.new('RGB', (80, 60)), boxes))
    assert 108_073 * sum(2 * value.numel() for value in outputs.values()) < 12e9
