"""Opening the image files of a dataset."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .errors import InputError

MAX_PIXELS = 80_000_000


@contextmanager
def _open(path: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f'it has more than {MAX_PIXELS:,} pixels')
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f'{path} cannot be read as an image: {error}.') from None


def _is_turned(image: Image.Image) -> bool:
    return image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def read_header(path: str) -> tuple[int, int, bool]:
    """Return the stored width and height, and whether EXIF turns the image on its side."""
    with _open(path) as image:
        return image.width, image.height, _is_turned(image)


def load_image(path: str, size: tuple[int, int]) -> Image.Image:
    """Return the RGB image in the orientation whose (width, height) is ``size``.

    That is the orientation that the boxes refer to. Where both match, the stored pixels win.
    """
    with _open(path) as image:
        if image.size != size:
            if image.size != size[::-1] or not _is_turned(image):
                raise InputError(
                    f'{path} is {image.width}x{image.height} pixels, but its annotations are for '
                    f'{size[0]}x{size[1]}. Was the image resized or rotated after labelling?'
                )
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith('I;16'):  # convert() would clip these at 255
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert('RGB')
        return image.convert('RGB')
