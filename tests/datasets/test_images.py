import numpy as np
import pytest
from PIL import Image

from mmsgg.utils import InputError
from mmsgg.utils.images import load_image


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
    image = load_image(turned(tmp_path / 'a.png', stored), recorded)
    assert image.size == recorded
    assert image.getpixel(white) == (255, 255, 255)


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / 'a.png')
    assert load_image(str(tmp_path / 'a.png'), (2, 2)).getpixel((0, 0)) == (128, 128, 128)


def test_faults_are_named(tmp_path):
    with pytest.raises(InputError, match=r'a\.png is 4x2 pixels, but its annotations are for 8x4'):
        load_image(turned(tmp_path / 'a.png', (4, 2)), (8, 4))
    (tmp_path / 'b.jpg').write_text('<html>')
    with pytest.raises(InputError, match=r'b\.jpg cannot be read as an image'):
        load_image(str(tmp_path / 'b.jpg'), (8, 4))
