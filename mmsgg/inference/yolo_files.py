"""Reading YOLO text files: a line of ``class cx cy width height [confidence]`` for each box."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmsgg.utils import InputError
from mmsgg.utils.names import read_names
from mmsgg.utils.paths import as_posix_name
from mmsgg.utils.records import as_number

from .detections import Detections, upright_size

# Labelling tools write the class names into this file, beside the boxes.
NAMES_FILE = 'classes.txt'
# A box may end this far outside its image, as a share of the side.
SLACK = 0.25
# The class id, the corners as shares of the image, and the confidence.
Row = tuple[int, list[float], float]


def read_yolo(
    path: Path, images: Sequence[Path], use_labels: bool, classes: Sequence[str] | None
) -> list[Detections]:
    """Return the boxes of each image, in pixels after EXIF rotation.

    Args:
        path: One text file, or a folder with ``<image stem>.txt`` for each image that has boxes.
        use_labels: Name the boxes. Otherwise no class names are needed.
        classes: The names of the ids 0, 1, ...; by default those in the folder's ``classes.txt``.
    """
    files = _match_files(path, images)
    if use_labels and classes is None:
        if not (listed := (path if path.is_dir() else path.parent) / NAMES_FILE).is_file():
            raise InputError(
                f'{path} has class ids, but no names. Give the names with --classes, in the order '
                'of their ids from 0, or let the model label the boxes with --relabel.'
            )
        classes = read_names(listed)
    names = classes if use_labels else None
    found = []
    for image, file in zip(images, files, strict=True):
        rows = _read_rows(file, names) if file else []
        # An unreadable image is reported when it is loaded, so that the others are predicted.
        if (size := upright_size(image)) is None:
            rows = []
        boxes = np.array([row[1] for row in rows]).reshape(-1, 4) * np.tile(size or (0, 0), 2)
        own = None if names is None else [names[row[0]] for row in rows]
        found.append(Detections(boxes.round(3), own, [row[2] for row in rows], size))
    return found


def _match_files(path: Path, images: Sequence[Path]) -> list[Path | None]:
    if not path.is_dir() and len(images) == 1:
        return [path]
    by_stem: dict[str, list[Path]] = {}
    for text in sorted(path.rglob('*.txt', case_sensitive=False)) if path.is_dir() else [path]:
        by_stem.setdefault(as_posix_name(text.stem), []).append(text)
    files = [_closest(image, by_stem.get(as_posix_name(image.stem), [])) for image in images]
    owners: dict[Path, Path] = {}
    for image, file in zip(images, files, strict=True):
        if file and owners.setdefault(file, image) != image:
            raise InputError(
                f'{file} could belong to {owners[file]} or to {image}. Predict them apart.'
            )
    if not owners and not path.is_dir():
        raise InputError(
            f'{path} holds the boxes of one image, but none of the {len(images)} inputs has its '
            'name. Give a folder with a text file for each image.'
        )
    if missing := [image for image, file in zip(images, files, strict=True) if not file]:
        logging.getLogger('mmsgg').warning(
            f'{path} has no text file for {len(missing):,} of {len(images):,} image(s), such as '
            f'{missing[0]}, so they have no boxes.'
        )
    return files


def _closest(image: Path, files: list[Path]) -> Path | None:
    """Of text files with the image's stem, return the one whose folders are named most alike."""
    best = files
    for depth, folder in enumerate(reversed(image.absolute().parent.parts), 2):
        if not (alike := [file for file in best if file.parts[-depth : 1 - depth] == (folder,)]):
            break
        best = alike
    if len(best) > 1:
        raise InputError(
            f'{image} could have the boxes of {best[0]} or of {best[1]}. Name the one folder.'
        )
    return best[0] if best else None


def _read_rows(file: Path, classes: Sequence[str] | None) -> list[Row]:
    try:
        lines = file.read_text('utf-8-sig').splitlines()
    except OSError as error:
        raise InputError(f'{file}: {error.strerror}.') from None
    except UnicodeDecodeError:
        raise InputError(f'{file} is not UTF-8 text. Save it as UTF-8.') from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if fields := line.partition('#')[0].split():
                rows.append(_parse_row(fields, classes))
        except ValueError as error:
            raise InputError(f'{file}, line {number}: {error}.') from None
    return rows


def _parse_row(fields: list[str], classes: Sequence[str] | None) -> Row:
    # A tracker adds its id, a whole number, after the confidence.
    if len(fields) not in (5, 6) and not (len(fields) == 7 and fields[6].isdecimal()):
        raise ValueError(
            f'it has {len(fields)} value(s), but must be "class cx cy width height" and perhaps a '
            'confidence, separated by spaces. Polygons, keypoints and oriented boxes are not read'
        )
    class_id, x, y, width, height, *rest = (as_number(field, 'it') for field in fields)
    if class_id < 0 or not class_id.is_integer():
        raise ValueError(f'the class is {fields[0]}, but must be a whole number from 0')
    if classes is not None and class_id >= len(classes):
        raise ValueError(
            f'class {fields[0]} has no name: YOLO counts from 0, so the {len(classes)} name(s) end '
            f"at {len(classes) - 1}. Give all of the detector's names with --classes"
        )
    corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if min(width, height) < 0 or min(corners) < -SLACK or max(corners) > 1 + SLACK:
        raise ValueError(
            f'{" ".join(fields[1:5])} is no box within the image. It must be the centre, width and '
            'height as shares of the image, from 0 to 1, with any confidence after them'
        )
    if not 0 <= (score := rest[0] if rest else 1) <= 1:
        raise ValueError(
            f'the confidence is {fields[5]}, but must be from 0 to 1. If that is a track id, save '
            'the confidence too (save_conf=True)'
        )
    return int(class_id), corners, score
