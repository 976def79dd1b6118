"""Finding and opening image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .errors import InputError

MAX_PIXELS = 80_000_000
SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')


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
        return as_rgb(image)


def load_upright(path: str) -> Image.Image:
    """Return the RGB image as a viewer shows it: turned by its EXIF."""
    with _open(path) as image:
        return as_rgb(ImageOps.exif_transpose(image))


def as_rgb(image: Image.Image) -> Image.Image:
    """Convert from any mode. What is transparent becomes white."""
    if image.mode.startswith('I;16'):  # convert() would clip these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new('RGBA', image.size, 'white'), image.convert('RGBA'))
    return image.convert('RGB')


def find_images(folder: Path) -> list[Path]:
    """Return the image files in a folder and below it, sorted."""
    found = (path for path in folder.rglob('*') if path.suffix.lower() in SUFFIXES)
    # Hidden files, such as the ._ twins that macOS leaves, are no images.
    return sorted(
        path
        for path in found
        if path.is_file() and not any(p.startswith('.') for p in path.relative_to(folder).parts)
    )
