"""Another detector's output for one image, and how to take it from that detector's objects."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmsgg.utils import InputError
from mmsgg.utils.images import QUARTER_TURNS, exif_orientation, open_image
from mmsgg.utils.records import Id


class Detections(NamedTuple):
    """The boxes of one image, not yet checked. What the detector does not tell is None.

    Attributes:
        boxes: Shape (n, 4): x1, y1, x2, y2 in pixels.
        names: The n class names.
        scores: The n confidences, from 0 to 1.
        size: The width and height that the boxes refer to.
        image_id: The id that the detector's file gives the image.
        file_name: The name of the file that the detector read, without its folder.
    """

    boxes: Any
    names: Any = None
    scores: Any = None
    size: tuple[int, int] | None = None
    image_id: Id | None = None
    file_name: str | None = None


def upright_size(path: Path) -> tuple[int, int] | None:
    """Return an image's width and height after EXIF rotation, or None if it is unreadable."""
    try:
        with open_image(str(path)) as image:
            # Pillow reports the upright size of a TIFF itself.
            turned = exif_orientation(image) in QUARTER_TURNS and image.format != 'TIFF'
            return (image.height, image.width) if turned else image.size
    except InputError:
        return None


def detector_objects(boxes: Any, need_names: bool) -> list[Detections] | None:
    """Convert ultralytics ``Results`` or supervision ``Detections``: one, a list or a generator.

    Neither library is imported. Anything else, such as plain boxes, gives None.

    Args:
        need_names: Refuse class ids that come without their names.
    """
    objects = list(boxes) if isinstance(boxes, list | tuple | Iterator) else [boxes]
    known = [hasattr(one, 'orig_shape') or hasattr(one, 'xyxy') for one in objects]
    if not any(known):
        return None
    found = []
    for place, one in enumerate(objects):
        if hasattr(one, 'orig_shape') and hasattr(one, 'names'):
            found.append(_from_ultralytics(one, place))
        elif hasattr(one, 'xyxy') and hasattr(one, 'class_id'):
            found.append(_from_supervision(one, place, need_names))
        else:
            raise InputError(
                f'boxes[{place}] is a {type(one).__name__}. Pass a whole ultralytics Results or '
                'supervision Detections for each image, or plain boxes for all.'
            )
    return found


def _from_ultralytics(result: Any, place: int) -> Detections:
    # The xyxy of an oriented box is the upright box around it.
    boxes = getattr(result, 'obb', None) if result.boxes is None else result.boxes
    if boxes is None:
        raise InputError(f'boxes[{place}] holds no boxes. Is it the result of a classifier?')
    try:
        names = [result.names[int(class_id)] for class_id in boxes.cls.tolist()]
    except LookupError:
        raise InputError(f'boxes[{place}] has a class id that is not in its names.') from None
    height, width = result.orig_shape[:2]
    file_name = Path(getattr(result, 'path', None) or '').name
    return Detections(boxes.xyxy, names, boxes.conf, (width, height), file_name=file_name)


def _from_supervision(detections: Any, place: int, need_names: bool) -> Detections:
    names = getattr(detections, 'data', {}).get('class_name') if len(detections.xyxy) else []
    if names is None and detections.class_id is not None and need_names:
        raise InputError(
            f"boxes[{place}] has class ids, but no data['class_name']. Pass the names as labels, "
            'or pass its xyxy as boxes to let the model label them.'
        )
    return Detections(detections.xyxy, names, detections.confidence)
