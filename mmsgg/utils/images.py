"""Decoding image files into 8-bit RGB, in the orientation that their boxes refer to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .errors import InputError

MAX_PIXELS = 80_000_000
# The EXIF orientations that swap width and height.
QUARTER_TURNS = (5, 6, 7, 8)
# The usual values of white: in floats, and from sensors of 8 to 16 bits.
WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
# A deep image that fills less than this share of its range is stretched.
MIN_CONTRAST = 0.25


@contextmanager
def open_image(path: str) -> Iterator[Image.Image]:
    """Open a file without decoding it. A fault, also one within the block, names the file."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f'it has more than {MAX_PIXELS:,} pixels')
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f'{path} cannot be read as an image: {error}.') from None


def exif_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, from 1 (the stored pixels are upright) to 8."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def load_image(path: str, size: tuple[int, int] | None = None, upright: bool = True) -> Image.Image:
    """Return a file's RGB image.

    Args:
        size: The width and height that its annotations refer to. If only the stored pixels or only
            the image turned by its EXIF has that size, that one is returned.
        upright: Otherwise, turn it by its EXIF, as a viewer does.
    """
    with open_image(path) as file:
        image = as_rgb(file)
        turned = exif_orientation(image) in QUARTER_TURNS and image.width != image.height
        if size is not None and size != image.size and not (turned and size == image.size[::-1]):
            raise InputError(
                f'{path} is {image.width}x{image.height} pixels, but its annotations are for '
                f'{size[0]}x{size[1]}. Was the image resized or rotated after labelling?'
            )
        if size != image.size if turned and size is not None else upright:
            ImageOps.exif_transpose(image, in_place=True)
        return image


def as_rgb(image: Image.Image) -> Image.Image:
    """Convert from any mode and depth, keeping the EXIF. What is transparent becomes white."""
    converted = image
    if (values := _deep_values(image)) is not None:
        converted = Image.fromarray(_to_bytes(values))
    if converted.has_transparency_data:
        white = Image.new('RGBA', image.size, 'white')
        converted = Image.alpha_composite(white, converted.convert('RGBA'))
    converted = converted.convert('RGB')
    # This comes last, because Pillow turns a TIFF itself as it decodes it.
    converted.getexif()[ExifTags.Base.Orientation] = exif_orientation(image)
    return converted


def _deep_values(image: Image.Image) -> np.ndarray | None:
    """Return the (H, W) or (H, W, C) values of an image with more than 8 bits per channel."""
    if image.mode.startswith(('I', 'F')):
        return np.asarray(image)
    raw_modes = ''.join(str(tile.args) for tile in getattr(image, 'tile', ()))
    if not (path := getattr(image, 'filename', '')) or not any(
        f'{mode};16{order}' in raw_modes for mode in ('RGB', 'RGBA', 'LA') for order in 'BLN'
    ):
        return None
    # Pillow would keep only the high byte of each colour, which is near 0 in a 12-bit image.
    import cv2

    values = cv2.imdecode(np.frombuffer(Path(path).read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError('its 16-bit colours cannot be decoded')
    if image.format == 'TIFF':  # OpenCV has turned it, too
        image.getexif().pop(ExifTags.Base.Orientation, None)
    return values[..., [2, 1, 0, 3][: values.shape[2]]]


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale by the white level that the values suggest, or stretch them if none fits."""
    if values.ndim == 3 and values.shape[2] == 4:
        return np.dstack([_to_bytes(values[..., :3]), (values[..., 3] >> 8).astype(np.uint8)])
    sample = values.ravel()[:: 1 + values.size // 1_000_000]
    if not len(sample := sample[np.isfinite(sample)]):
        raise ValueError('none of its values is a finite number')
    # Percentiles pass over dead and hot pixels.
    low, high = np.percentile(sample, [0.1, 99.9]).tolist()
    white = next((level for level in WHITE_LEVELS if high <= level), None)
    if low == high:
        low, high = min(low, 0), white or high
    elif white is not None and low >= 0 and high - low >= MIN_CONTRAST * white:
        low, high = 0, white
    scaled = (values.astype(np.float32) - low) * (255 / (high - low))
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)
