"""Finding image files, and facts about them that are remembered between runs."""

import hashlib
import logging
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from .errors import InputError
from .images import QUARTER_TURNS, as_rgb, exif_orientation, open_image
from .memo import map_files

# Pictures that Pillow may not know, and that must then be named as unreadable.
OTHER_SUFFIXES = ('.arw', '.cr2', '.cr3', '.dng', '.jfif', '.jxl', '.nef', '.orf', '.raf', '.rw2')
# The width and height of the pictures that mmsgg draws, and the end of their names.
DRAWING_SIZE, DRAWING_SUFFIX = (1300, 640), '_graph.png'


class Content(NamedTuple):
    """The properties of an image file that are known after decoding it in full.

    Attributes:
        size: The stored width and height.
        orientation: Its EXIF orientation, from 1 to 8.
        digest: A 64-bit hash of the upright RGB pixels, whatever the file's format.
        blank: Whether all pixels have one colour, as in a placeholder.
    """

    size: Sequence[int]
    orientation: int
    digest: int
    blank: bool

    def has_size(self, size: Sequence[int]) -> bool:
        """Tell whether (width, height) is the size as stored, or after the EXIF rotation."""
        turned = self.orientation in QUARTER_TURNS and list(size) == list(self.size)[::-1]
        return turned or list(size) == list(self.size)


def find_images(folder: Path) -> list[Path]:
    """Return the images in a folder and below it, sorted. Hidden ones are logged and skipped."""
    found, hidden, visited = list[Path](), list[Path](), {folder.resolve()}
    for parent, folders, names in folder.walk(follow_symlinks=True):
        # Links may form a circle.
        new = {(parent / name).resolve(): name for name in sorted(folders) if name[0] != '.'}
        folders[:] = [name for target, name in new.items() if target not in visited]
        visited |= new.keys()
        # macOS leaves a ._ twin of each file, which holds no picture.
        for path in (parent / name for name in names if not name.startswith('._')):
            if _is_picture(path):
                (hidden if path.name.startswith('.') else found).append(path)
    if hidden:
        logging.getLogger('mmsgg').warning(
            f'Left out {len(hidden):,} hidden picture(s): {", ".join(map(str, hidden[:10]))}'
        )
    return sorted(found)


def _is_picture(path: Path) -> bool:
    if path.suffix.lower() in OTHER_SUFFIXES:
        return True
    if (kind := mimetypes.guess_file_type(path)[0]) is not None:
        return kind.startswith('image/')
    return path.is_file() and _header(str(path)) is not None


def is_drawing(path: Path) -> bool:
    """Tell whether a file is a picture of a graph that mmsgg drew."""
    header = _header(str(path)) if path.name.endswith(DRAWING_SUFFIX) else None
    return header is not None and header[:2] == DRAWING_SIZE


def read_headers(paths: Sequence[str], cache_dir: Path) -> np.ndarray:
    """Return (N, 3) stored width, height and EXIF quarter turn; zeros without a readable file."""
    headers = [header or (0, 0, 0) for header in map_files(_header, paths, cache_dir)]
    return np.array(headers, dtype=np.int64).reshape(-1, 3)


def read_contents(paths: Sequence[str], cache_dir: Path) -> list[Content | None]:
    """Decode each file that is new or changed. One that is missing or unreadable gives None."""
    return [found and Content(*found) for found in map_files(_content, paths, cache_dir)]


def _header(path: str) -> tuple[int, int, bool] | None:
    try:
        with open_image(path) as image:
            # Pillow turns a TIFF itself, and reports the upright size.
            turned = exif_orientation(image) in QUARTER_TURNS and image.format != 'TIFF'
            return image.width, image.height, turned
    except InputError:
        return None


def _content(path: str) -> Content | None:
    try:
        with open_image(path) as file:
            image: Image.Image = as_rgb(file)
    except InputError:
        return None
    size, orientation = image.size, exif_orientation(image)
    ImageOps.exif_transpose(image, in_place=True)
    pixels = image.tobytes()
    digest = hashlib.sha256(repr(image.size).encode())
    digest.update(pixels)
    blank = pixels[3:] == pixels[:-3]
    return Content(size, orientation, int.from_bytes(digest.digest()[:8], signed=True), blank)
