"""From the many ways to name images and their boxes to one checked list."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mmsgg.datasets import read_coco
from mmsgg.datasets.box_checks import MAX_BOXES
from mmsgg.structures import SceneGraph
from mmsgg.utils import InputError, read_json
from mmsgg.utils.image_files import find_images, is_drawing
from mmsgg.utils.images import as_rgb, load_image
from mmsgg.utils.paths import PathIndex
from mmsgg.utils.records import Id, as_id, as_name

from .coco_results import read_coco_results
from .detections import Detections, detector_objects
from .yolo_files import read_yolo


@dataclass(frozen=True)
class Request:
    """One image to predict.

    Attributes:
        graph: The given boxes and their scores, which are 1 where not given. Its labels are 0.
        size: The width and height that the boxes refer to, if they are known.
        names: In PredCls, the class name of each box. The inferencer turns them into labels.
    """

    image_id: Id
    source: Any
    task: str
    graph: SceneGraph
    size: tuple[int, int] | None = None
    names: tuple[str, ...] = ()

    @property
    def path(self) -> str | None:
        return str(self.source) if isinstance(self.source, Path) else None

    def load(self) -> Image.Image:
        """Return the RGB image: upright by its EXIF, unless ``size`` says otherwise."""
        if self.path is not None:
            return load_image(self.path, self.size)
        image = self.source
        if isinstance(image, np.ndarray):
            if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
                raise InputError(
                    f'Input {self.image_id} is a {image.dtype} array of shape {image.shape}, but '
                    'must be uint8 and (H, W), (H, W, 3) or (H, W, 4), in RGB order.'
                )
            image = Image.fromarray(image)
        if not min(image.size):
            raise InputError(f'Input {self.image_id} has no pixels.')
        try:
            stored = as_rgb(image)
            upright = ImageOps.exif_transpose(stored)
        except (OSError, ValueError) as error:
            raise InputError(f'Input {self.image_id} cannot be decoded: {error}.') from None
        if self.size in (None, upright.size):
            return upright
        if self.size == stored.size:
            return stored
        raise InputError(
            f'Input {self.image_id} has the width and height {upright.size}, but its boxes were '
            f'found in an image of {self.size}.'
        )


def requests_of(
    inputs: Any, boxes: Any = None, labels: Any = None, scores: Any = None
) -> list[Request]:
    """Take the arguments of ``SceneGraphInferencer``.

    Args:
        boxes: For each image, (n, 4) pixel corners, an ultralytics ``Results`` or a supervision
            ``Detections``. The last two supply ``labels`` and ``scores`` unless those are given.
    """
    if boxes is None and (labels is not None or scores is not None):
        raise InputError('Labels or scores were given without their boxes.')
    boxes = list(boxes) if isinstance(boxes, Iterator) else boxes
    found = detector_objects(boxes, need_names=labels is None)
    stacked = isinstance(inputs, np.ndarray) and inputs.ndim == 4
    if not (stacked or isinstance(inputs, list | tuple)):
        folder = isinstance(inputs, str | Path) and Path(inputs).is_dir()
        inputs, boxes, labels, scores = (
            [inputs],
            *(x if x is None or folder else [x] for x in (boxes, labels, scores)),
        )
    sources = [source for one in inputs for source in _sources(one)]
    if boxes is None:
        empty, _ = _objects([], [], None, 'sgdet')
        pairs = zip(_ids(sources), sources, strict=True)
        return [Request(image_id, source, 'sgdet', empty) for image_id, source in pairs]
    found = found or [Detections(own) for own in boxes]
    for name, given in (('boxes', found), ('labels', labels), ('scores', scores)):
        if given is not None and len(given) != len(sources):
            raise InputError(f'There are {len(sources)} images, but {len(given)} lists of {name}.')
    if labels is not None:
        found = [one._replace(names=own) for one, own in zip(found, labels, strict=True)]
    if scores is not None:
        found = [one._replace(scores=own) for one, own in zip(found, scores, strict=True)]
    _check_order(sources, found)
    named = labels is not None or all(one.names is not None for one in found)
    return _requests(sources, found, named)


def requests_from_file(
    inputs: Sequence[str], path: str, use_labels: bool, classes: Sequence[str] | None = None
) -> list[Request]:
    """Give the image files or folders ``inputs`` the boxes and scores of a detector's output.

    Args:
        path: A COCO file, a COCO results list, a YOLO text file or a folder of those.
        use_labels: Take the class names too, for PredCls.
        classes: The names in the order of their ids, for the formats that hold no names.
    """
    files, source = [file for one in inputs for file in _sources(one)], Path(path)
    files = list(dict.fromkeys(files))
    if not source.exists():
        raise InputError(f'{path}: No such file or directory.')
    if source.is_dir() or source.suffix.lower() == '.txt':
        found = read_yolo(source, files, use_labels, classes)
    elif isinstance(content := read_json(path), list):
        found = read_coco_results(source, content, files, use_labels, classes)
    else:
        found = _read_coco_boxes(path, files)
    try:
        return _requests(files, found, use_labels)
    except InputError as error:
        raise InputError(f'{path}: {error}') from None


def _read_coco_boxes(path: str, files: Sequence[Path]) -> list[Detections]:
    graphs = read_coco(path)
    index = PathIndex(graphs.names.tolist(), graphs.paths.tolist())
    rows = {file: index.find(file) for file in files}
    if unknown := [file for file, row in rows.items() if row is None]:
        twins = [name for name in graphs.names.tolist() if Path(name).name == unknown[0].name]
        raise InputError(
            f'{path} has no single image for {len(unknown)} of the inputs, such as {unknown[0]}.'
            + (f' It lists {twins[0]}, which is another file.' if twins else '')
        )
    if len(set(rows.values())) < len(files):
        raise InputError(f'Several of the inputs have the file name of one image of {path}.')
    return [
        Detections(
            sample.graph.boxes,
            [graphs.vocabulary.classes[label] for label in sample.graph.labels],
            sample.graph.scores,
            sample.size if min(sample.size) else None,
            sample.image_id,
        )
        for sample in (graphs[row] for row in rows.values() if row is not None)
    ]


def _requests(sources: Sequence[Any], found: Sequence[Detections], named: bool) -> list[Request]:
    task, requests = 'predcls' if named else 'sgcls', []
    ids = _ids(sources, [one.image_id for one in found])
    for image_id, source, one in zip(ids, sources, found, strict=True):
        try:
            graph, names = _objects(one.boxes, one.names if named else [], one.scores, task)
        except (ValueError, TypeError) as error:
            raise InputError(f'Image {image_id}: {error}.') from None
        requests.append(Request(image_id, source, task, graph, one.size, names))
    return requests


def _check_order(sources: Sequence[Any], found: Sequence[Detections]) -> None:
    """Refuse a detector's result that names another of the input files than its own."""
    names = [source.name if isinstance(source, Path) else None for source in sources]
    files = set(names) - {None}
    for place, (name, one) in enumerate(zip(names, found, strict=True)):
        if one.file_name != name and one.file_name in files:
            raise InputError(
                f'boxes[{place}] was found in {one.file_name}, but image {place} is {name}. '
                'Pass the images in the order of the results: [r.path for r in results].'
            )


def _sources(one: Any) -> list[Any]:
    if isinstance(one, np.ndarray | Image.Image):
        return [one]
    if not isinstance(one, str | Path):
        raise InputError(
            f'An input is a {type(one).__name__}, not a path, a PIL image or an array.'
        )
    if not (path := Path(one)).is_dir():
        return [path]
    # The pictures of an earlier call may lie in the folder.
    files, drawn = [], 0
    for file in find_images(path):
        drawn += (own := is_drawing(file))
        files += [] if own else [file]
    if drawn:
        logging.getLogger('mmsgg').warning(
            f'Left out {drawn:,} graph(s) that mmsgg drew in {path}.'
        )
    if not files:
        raise InputError(f'The folder {path} holds no images.')
    return files


def _ids(sources: Sequence[Any], given: Sequence[Id | None] = ()) -> list[Id]:
    """The given id, a file's stem or an array's position; more where those are not unique."""
    ids: list[Id] = [
        as_id(source.stem.strip() or 'image') if isinstance(source, Path) else place
        for place, source in enumerate(sources)
    ]
    for place, own in enumerate(given):
        ids[place] = ids[place] if own is None else own
    counts = Counter(ids)
    return [id_ if counts[id_] == 1 else f'{id_}#{place}' for place, id_ in enumerate(ids)]


def _objects(boxes: Any, names: Any, scores: Any, task: str) -> tuple[SceneGraph, tuple[str, ...]]:
    boxes = _as_array(boxes)
    boxes = boxes.reshape(0, 4) if not boxes.size else boxes
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all():
        raise ValueError('boxes must be rows of four finite numbers: x1, y1, x2, y2')
    if len(boxes) > MAX_BOXES:
        raise ValueError(f'it has {len(boxes):,} boxes; the limit is {MAX_BOXES:,}')
    if (backwards := (boxes[:, 2:] < boxes[:, :2]).any(1)).any():
        raise ValueError(
            f'box {backwards.argmax()} ends before it starts; boxes are x1, y1, x2, y2'
        )
    if len(boxes) and 0 < boxes.max() <= 1:
        raise ValueError('all boxes lie within 0 to 1, but must be in pixels')
    labels = np.zeros(len(boxes), dtype=np.int64)
    if task == 'predcls' and (isinstance(names, str) or len(names) != len(boxes)):
        raise ValueError(f'it has {len(boxes)} boxes, and needs a list of as many labels')
    names = tuple(as_name(str(name), 'a label') for name in names)
    scores = np.ones(len(boxes), np.float32) if scores is None else _as_array(scores)
    if scores.shape != labels.shape or not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError(f'it has {len(boxes)} boxes, and needs as many scores from 0 to 1')
    return SceneGraph(boxes, labels, np.empty((0, 3), np.int64), scores, np.empty(0)), names


def _as_array(values: Any) -> np.ndarray:
    return np.array(values.tolist() if hasattr(values, 'tolist') else values, dtype=np.float32)
