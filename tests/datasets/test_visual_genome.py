import h5py
import numpy as np
import pytest
from PIL import Image

from mmsgg.datasets import SPLITS, CocoDataset, VisualGenomeDataset
from mmsgg.utils import InputError

from ..helpers import dump

IDS = [10, 1592, 11, 12, 13]


def miniature(root, ids=IDS, **changes):
    """Four rows, none marked as validation: without boxes, two for training, one for testing."""
    tables = {
        'split': [0, 0, 0, 2],
        'img_to_first_box': [-1, 0, 2, 4],
        'img_to_last_box': [-1, 1, 3, 5],
        'img_to_first_rel': [-1, 0, 1, 2],
        'img_to_last_rel': [-1, 0, 1, 2],
        'boxes_1024': [[100, 100, 51, 40], [1000, 500, 100, 100]] * 3,
        'labels': [[1], [2]] * 3,
        'relationships': [[0, 1], [3, 2], [4, 5]],
        'predicates': [[1], [2], [2]],
    }
    with h5py.File(root / 'VG-SGG-with-attri.h5', 'w') as file:
        for name, table in (tables | changes).items():
            file[name] = table
    dicts = {'label_to_idx': {'dog': 2, 'cat': 1}, 'predicate_to_idx': {'near': 1, 'on': 2}}
    dump(root / 'VG-SGG-dicts.json', dicts)
    dump(root / 'image_data.json', [{'image_id': i, 'width': 512, 'height': 256} for i in ids])
    return VisualGenomeDataset(val_images=1, data_root=root, cache_dir=root / 'cache')


@pytest.mark.parametrize('ids', [IDS, [10, 11, 12, 13]])
def test_worked_example(tmp_path, ids):
    dataset = miniature(tmp_path, ids)
    assert [[s.image_id for s in dataset.split(name)] for name in SPLITS] == [[10, 12], [11], [13]]
    graph = dataset.split('train')[1].graph
    # x1 is 74.5 truncated, at half scale; the second box is clipped to the last pixel.
    assert graph.boxes.tolist() == [[37, 40, 62.5, 60], [475, 225, 511, 255]]
    assert graph.relations.tolist() == [[1, 0, 1]]
    assert dataset.split('train').vocabulary.classes == ('cat', 'dog')


@pytest.mark.parametrize(
    ('stored', 'orientation', 'expected'),
    [((256, 200), 1, (256, 200)), ((256, 512), 6, (512, 256)), ((512, 256), 6, (512, 256))],
)
def test_the_image_file_decides_the_size(tmp_path, stored, orientation, expected):
    (tmp_path / 'VG_100K_2').mkdir()
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new('RGB', stored).save(tmp_path / 'VG_100K_2/13.jpg', exif=exif)
    sample = miniature(tmp_path).split('test')[0]
    assert sample.size == expected
    assert sample.graph.boxes[0, 0] == 74 * max(expected) / 1024


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'ids': [10, 11, 12]}, 'matched by position'),
        ({'ids': [10, 11, 12, 12]}, 'lists image 12 twice'),
        ({'relationships': [[0, 1], [3, 2], [4, 1]]}, r'relationships\[2\].*another image'),
        ({'labels': [[1]] * 5 + [[3]]}, r'labels\[5\] = \[3\] is not in'),
        ({'img_to_last_box': [-1, 1, 3, 6]}, r'img_to_last_box\[3\].*out of range'),
        ({'predicates': [[1]]}, 'differ in length'),
    ],
)
def test_faults_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        miniature(tmp_path, **changes).split('test')


@pytest.mark.parametrize('split', SPLITS)
def test_both_formats_of_real_photos_agree(shared, tmp_path, split):
    root = shared / 'data/photos'
    vg = VisualGenomeDataset(data_root=root, cache_dir=tmp_path).split(split)
    coco = CocoDataset(root, tmp_path).split(split)
    assert vg.vocabulary == coco.vocabulary
    for name in ('paths', 'labels', 'box_offsets', 'relations', 'relation_offsets'):
        assert np.array_equal(getattr(vg, name), getattr(coco, name))
    assert np.abs(vg.boxes - coco.boxes).max() < 2


def test_a_small_file_has_a_tenth_held_out(tmp_path):
    rows = np.arange(200)
    tables = dict(
        split=2 * (rows >= 190),
        img_to_first_box=2 * rows,
        img_to_last_box=2 * rows + 1,
        img_to_first_rel=rows,
        img_to_last_rel=rows,
        boxes_1024=[[100, 100, 51, 40]] * 400,
        labels=[1] * 400,
        relationships=np.arange(400).reshape(-1, 2),
        predicates=[1] * 200,
    )
    miniature(tmp_path, range(200), **tables)
    dataset = VisualGenomeDataset(data_root=tmp_path, cache_dir=tmp_path / 'cache')
    train, val, test = (len(dataset.split(name)) for name in SPLITS)
    assert (train + val, test, val) == (190, 10, 19)
