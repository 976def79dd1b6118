"""From the many ways to name images and their boxes to one checked list."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mmsgg.datasets import read_coco
from mmsgg.datasets.box_checks import MAX_BOXES
from mmsgg.structures import SceneGraph
from mmsgg.utils import InputError
from mmsgg.utils.image_files import find_images, is_drawing
from mmsgg.utils.images import as_rgb, load_image
from mmsgg.utils.paths import PathIndex
from mmsgg.utils.records import Id, as_id, as_name


@dataclass(frozen=True)
class Request:
    """One image to predict.

    Attributes:
        graph: The given boxes and their scores, which are 1 where not given. Its labels are 0.
        size: The width and height that the boxes refer to, if a file records them.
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
            return ImageOps.exif_transpose(as_rgb(image))
        except (OSError, ValueError) as error:
            raise InputError(f'Input {self.image_id} cannot be decoded: {error}.') from None


def requests_of(
    inputs: Any, boxes: Any = None, labels: Any = None, scores: Any = None
) -> list[Request]:
    """Take the arguments of ``SceneGraphInferencer``."""
    if boxes is None and (labels is not None or scores is not None):
        raise InputError('Labels or scores were given without their boxes.')
    stacked = isinstance(inputs, np.ndarray) and inputs.ndim == 4
    if not (stacked or isinstance(inputs, list | tuple)):
        folder = isinstance(inputs, str | Path) and Path(inputs).is_dir()
        inputs, boxes, labels, scores = (
            [inputs],
            *(x if x is None or folder else [x] for x in (boxes, labels, scores)),
        )
    sources = [source for one in inputs for source in _sources(one)]
    for name, given in (('boxes', boxes), ('labels', labels), ('scores', scores)):
        if given is not None and len(given) != len(sources):
            raise InputError(f'There are {len(sources)} images, but {len(given)} lists of {name}.')
    task = 'sgdet' if boxes is None else 'sgcls' if labels is None else 'predcls'
    requests = []
    for i, (image_id, source) in enumerate(zip(_ids(sources), sources, strict=True)):
        own = [] if boxes is None else boxes[i], [] if labels is None else labels[i]
        own_scores = None if scores is None else scores[i]
        try:
            graph, names = _objects(*own, own_scores, task)
            requests.append(Request(image_id, source, task, graph, names=names))
        except (ValueError, TypeError) as error:
            raise InputError(f'Image {image_id}: {error}.') from None
    return requests


def requests_from_file(
    inputs: Sequence[str], path: str, use_labels: bool, classes: Sequence[str] | None = None
) -> list[Request]:
    """Give the image files ``inputs`` the boxes, scores, ids and perhaps labels of a COCO file."""
    graphs, files = read_coco(path), [file for one in inputs for file in _sources(one)]
    index = PathIndex(graphs.names.tolist(), graphs.paths.tolist())
    rows = {file: index.find(file) for file in files}
    if unknown := [file for file, row in rows.items() if row is None]:
        twins = [name for name in graphs.names.tolist() if Path(name).name == unknown[0].name]
        raise InputError(
            f'{path} has no single image for {len(unknown)} of the inputs, such as {unknown[0]}.'
            + (f' It lists {twins[0]}, which is another file.' if twins else '')
        )
    found = {row: file for file, row in rows.items()}
    if len(found) < len(set(files)):
        raise InputError(f'Several of the inputs have the file name of one image of {path}.')
    samples = [graphs[row] for row in found if row is not None]
    names = [[graphs.vocabulary.classes[c] for c in sample.graph.labels] for sample in samples]
    boxes, scores = ([getattr(s.graph, key) for s in samples] for key in ('boxes', 'scores'))
    try:
        requests = requests_of(list(found.values()), boxes, names if use_labels else None, scores)
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    return [
        replace(request, image_id=sample.image_id, size=sample.size if min(sample.size) else None)
        for request, sample in zip(requests, samples, strict=True)
    ]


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


def _ids(sources: Sequence[Any]) -> list[Id]:
    """A file's name without its suffix, or an array's position; more where those are not unique."""
    ids: list[Id] = [
        as_id(source.stem.strip() or 'image') if isinstance(source, Path) else place
        for place, source in enumerate(sources)
    ]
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
    if task == 'predcls':
        if isinstance(names, str) or len(names) != len(boxes):
            raise ValueError(f'it has {len(boxes)} boxes, and needs a list of as many labels')
    names = tuple(as_name(str(name), 'a label') for name in names)
    scores = np.ones(len(boxes), np.float32) if scores is None else _as_array(scores)
    if scores.shape != labels.shape or not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError(f'it has {len(boxes)} boxes, and needs as many scores from 0 to 1')
    return SceneGraph(boxes, labels, np.empty((0, 3), np.int64), scores, np.empty(0)), names


def _as_array(values: Any) -> np.ndarray:
    return np.array(values.tolist() if hasattr(values, 'tolist') else values, dtype=np.float32)
