"""No image is in two splits, and none moves between them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmsgg.datasets import SPLITS, CocoDataset
from mmsgg.structures.image_keys import stable_hashes
from mmsgg.utils import InputError

from ..helpers import dump, noise, scenes


def names_by_split(root):
    dataset = CocoDataset(root, root.parent / 'cache')
    return {split: sorted(dataset.split(split).names.tolist()) for split in SPLITS}


def test_the_hash_of_a_name_never_changes():
    assert (stable_hashes([f'img/{k}.png' for k in range(8)]) % 10).tolist() == [
        8,
        6,
        9,
        2,
        3,
        4,
        4,
        2,
    ]


@given(st.permutations(range(150)), st.integers(100, 150))
def test_an_image_keeps_its_split_when_the_file_is_reordered_or_cut(tmp_path_factory, order, count):
    path = tmp_path_factory.getbasetemp() / 'drift/all.json'
    whole = names_by_split(dump(path, scenes(range(150))))
    assert [len(names) for names in whole.values()] == pytest.approx([120, 15, 15], abs=7)
    coco = scenes(order[:count])
    for section, field in (
        ('images', 'id'),
        ('annotations', 'image_id'),
        ('rel_annotations', 'image_id'),
    ):
        for record in coco[section]:
            record[field] += 1000
    part = names_by_split(dump(path, coco))
    assert all(set(part[split]) <= set(whole[split]) for split in SPLITS)


@pytest.mark.parametrize(
    'pattern', ['{}.json', 'my_{}2024.json', '{}/_annotations.coco.json', 'annotations/{}.json']
)
def test_the_training_file_brings_the_files_beside_it(tmp_path, pattern):
    for seed, split in enumerate(('train', 'valid', 'test')):
        dump(tmp_path / pattern.format(split), scenes(range(5 + seed), seed))
    assert list(map(len, names_by_split(tmp_path / pattern.format('train')).values())) == [5, 6, 7]


def folders(root, pictures):
    """Three folders with the same annotations and file names, and the pictures of these seeds."""
    for split, seeds in zip(SPLITS, pictures, strict=True):
        dump(root / split / '_annotations.coco.json', scenes(range(len(seeds))))
        for k, seed in enumerate(seeds):
            noise(root / split / f'img/{k}.png', seed, format='BMP' if split == 'test' else 'PNG')
    return root


def test_equal_pictures_are_found_by_content_and_leave_training(tmp_path, caplog):
    found = names_by_split(folders(tmp_path / 'data', [(0, 1, 2, 3), (4, 1, 5), (5, 3)]))
    assert [[int(name[4]) for name in names] for names in found.values()] == [
        [0, 2],
        [0, 1],
        [0, 1],
    ]
    assert 'such as img/3.png, are in the test split too' in caplog.text


def test_a_copy_of_the_test_split_does_not_validate(tmp_path):
    found = names_by_split(folders(tmp_path / 'data', [(0, 1, 2, 3), (4, 5), (4, 5)]))
    assert sorted(found['train'] + found['val']) == [f'img/{k}.png' for k in range(4)]


def test_three_copies_of_one_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match=r'Every training image of .* is also in the'):
        names_by_split(folders(tmp_path / 'data', [(0, 1, 2)] * 3))


def test_blank_placeholders_are_not_one_picture(tmp_path):
    path = dump(tmp_path / 'data/all.json', scenes(range(3)))
    for k in range(3):
        Image.new('RGB', (320, 240), 'grey').save(noise(tmp_path / f'data/img/{k}.png', 0))
    assert list(map(len, names_by_split(path).values())) == [1, 1, 1]


def test_without_pixels_a_name_counts_only_if_the_boxes_agree(tmp_path):
    def keys(coco):
        dataset = CocoDataset(dump(tmp_path / 'a.json', coco), tmp_path / 'cache')
        return dataset.image_keys(dataset.checked('train'))

    seen, edited = keys(scenes(range(20))), scenes(range(10, 30), size=(640, 480))
    edited['annotations'][0]['bbox'] = [1, 1, 5, 5]
    assert np.flatnonzero(seen.includes(keys(edited))).tolist() == list(range(10))
    assert not seen.includes(keys(scenes(range(20), seed=1))).any()
