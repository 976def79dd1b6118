import cv2
import numpy as np
import pytest
from PIL import Image

from mmsgg.datasets import CocoDataset, VRDDataset
from mmsgg.utils import InputError
from mmsgg.utils.image_files import read_contents, read_headers
from mmsgg.utils.images import load_image

from ..helpers import dump, noise, scenes


def turned(path, size):
    """White in the stored top left corner, with a tag that turns it clockwise."""
    image, exif = Image.new('L', size), Image.Exif()
    image.putpixel((0, 0), 255)
    exif[0x0112] = 6
    image.save(path, exif=exif)
    return str(path)


@pytest.mark.parametrize(
    ('stored', 'recorded', 'white'),
    [((4, 2), (4, 2), (0, 0)), ((4, 2), (2, 4), (1, 0)), ((3, 3), (3, 3), (0, 0))],
)
def test_the_recorded_size_picks_the_orientation(tmp_path, stored, recorded, white):
    image = load_image(turned(tmp_path / 'a.png', stored), recorded, upright=False)
    assert image.size == recorded
    assert image.getpixel(white) == (255, 255, 255)


def save_turned(image, path, orientation):
    """Store the pixels so that a viewer, which obeys the EXIF, shows ``image``."""
    exif, undo = Image.Exif(), {3: 'ROTATE_180', 6: 'ROTATE_90', 2: 'FLIP_LEFT_RIGHT'}
    exif[0x0112] = orientation
    image.transpose(Image.Transpose[undo[orientation]]).save(path, exif=exif)


@pytest.mark.parametrize('suffix', ['png', 'tif'])
@pytest.mark.parametrize('sized', [False, True])
@pytest.mark.parametrize('orientation', [2, 3, 6])
def test_own_data_and_prediction_see_what_a_viewer_shows(tmp_path, orientation, sized, suffix):
    shown, coco = Image.open(noise(tmp_path / 'shown.png', 0)), scenes([1])
    save_turned(shown, path := tmp_path / f'a.{suffix}', orientation)
    coco['images'] = [dict(id=1, file_name=path.name, width=320 * sized, height=240 * sized)]
    dump(tmp_path / 'test.json', coco)
    (sample,) = CocoDataset(tmp_path, tmp_path / 'cache').split('test')
    assert sample.load_image().tobytes() == load_image(str(path)).tobytes() == shown.tobytes()
    a, b = read_contents([str(path), str(tmp_path / 'shown.png')], tmp_path / 'cache')
    assert a.digest == b.digest


def test_a_published_dataset_keeps_the_stored_pixels(tmp_path):
    (folder := tmp_path / 'sg_test_images').mkdir()
    save_turned(Image.open(noise(tmp_path / 'shown.png', 0)), folder / 'a.png', 3)
    for name, content in dict(annotations_test={'a.png': []}, objects=[], predicates=[]).items():
        dump(tmp_path / f'{name}.json', content)
    (sample,) = VRDDataset(tmp_path, tmp_path / 'cache').split('test')
    assert sample.load_image().tobytes() == Image.open(folder / 'a.png').tobytes()


RAMP = np.tile(np.linspace(0, 1, 256), (8, 1))


@pytest.mark.parametrize(
    ('name', 'values'),
    [
        ('full.png', (65535 * RAMP).astype(np.uint16)),
        ('twelve_bits.png', (4095 * RAMP).astype(np.uint16)),
        ('twelve_bits_in_colour.png', (4095 * np.dstack([RAMP] * 3)).astype(np.uint16)),
        ('twelve_bits_in_colour.tif', (4095 * np.dstack([RAMP] * 3)).astype(np.uint16)),
        ('thermal.png', (29000 + 900 * RAMP).astype(np.uint16)),
        ('unit.tif', RAMP.astype(np.float32)),
        ('celsius.tif', (60 * RAMP - 20).astype(np.float32)),
        ('int32.tif', (3e6 * RAMP).astype(np.int32)),
    ],
)
def test_a_deep_image_keeps_its_contrast(tmp_path, name, values):
    cv2.imwrite(path := str(tmp_path / name), values)
    np.testing.assert_allclose(np.asarray(load_image(path))[..., 1], 255 * RAMP, atol=1)


def test_a_deep_image_keeps_its_colours_and_its_grey(tmp_path):
    cv2.imwrite(path := str(tmp_path / 'a.png'), np.uint16([[[0, 2048, 4095]]]))  # blue first
    assert load_image(path).getpixel((0, 0)) == (255, 128, 0)
    cv2.imwrite(path, np.full((2, 2), 0x8000, np.uint16))
    assert load_image(path).getpixel((0, 0)) == (128, 128, 128)


def test_a_damaged_memo_is_made_again(tmp_path):
    paths = [str(noise(tmp_path / 'a.png', 0)), 'gone.png']
    for _ in range(2):
        assert read_headers(paths, tmp_path).tolist() == [[320, 240, 0], [0, 0, 0]]
        next(tmp_path.glob('files/*')).write_text('{"a')


def test_faults_are_named(tmp_path):
    with pytest.raises(InputError, match=r'a\.png is 4x2 pixels, but its annotations are for 8x4'):
        load_image(turned(tmp_path / 'a.png', (4, 2)), (8, 4))
    (tmp_path / 'b.jpg').write_text('<html>')
    with pytest.raises(InputError, match=r'b\.jpg cannot be read as an image'):
        load_image(str(tmp_path / 'b.jpg'), (8, 4))
