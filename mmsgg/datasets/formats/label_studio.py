"""Label Studio's JSON export: https://labelstud.io/guide/task_format."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json
from mmsgg.utils.images import load_image
from mmsgg.utils.paths import as_posix_name, is_file
from mmsgg.utils.records import (
    Id,
    as_id,
    as_list,
    as_name,
    as_number,
    as_object,
    as_text,
    look_up,
    parse_records,
)

from ..base import SceneGraphDataset
from .by_image import as_size
from .coco_layout import is_named, split_files, usual_names
from .named import NamedGraph, join_named, named_graph, vocabulary_of

Record = dict[str, Any]
# What Label Studio puts before the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r'^[0-9a-f]{8}-')
IMAGE_SUFFIX = re.compile(r'\.(jpe?g|png|bmp|gif|tiff?|webp)($|[?&#])', re.IGNORECASE)
SHAPE = re.compile('polygon|ellipse|brush|keypoint|vector|bitmask')
# The steps in which (from_id, to_id) is read as subject and object.
DIRECTIONS = {'right': (1,), 'left': (-1,), 'bi': (1, -1)}


@DATASETS.register_module()
class LabelStudioDataset(SceneGraphDataset):
    """Rectangles and relations from Label Studio. Predictions in the export are never read.

    Args:
        image_root: The folder of the images, if they are not beside the export or in ``images/``.
        image_key: The field of a task's ``data`` that holds the image. By default it is 'image',
            or else the one field that names an image file.
    """

    layout = """\
A Label Studio export in the JSON format (docs/datasets.md) is laid out in one of these ways:
    one file, named by --data-root    val and test are held out of it
    {root}/*.json                     the same, if there is just one
    {root}/{{train,val,test}}.json
"""

    def __init__(
        self, image_root: str | None = None, image_key: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.image_root = Path(image_root).expanduser() if image_root else None
        self.image_key = image_key
        if self.image_root and not self.image_root.is_dir():
            raise InputError(f'dataset.image_root is {self.image_root}, which is not a folder.')

    def stored(self) -> Sequence[str]:
        """Return the splits for which an export is found."""
        return list(export_files(self.root))

    def is_meant_for_testing(self) -> bool:
        """Tell whether there is a test file, or the only export is named after 'test'."""
        return self.has_test_file() or is_named(export_files(self.root)['train'], 'test')

    def read(self, split: str) -> GraphSet:
        """Return the split's annotated tasks, with the names that occur in any split."""
        path = export_files(self.root).get(split) or self.find(*usual_names(split))
        images = self._images[split]
        vocabulary = vocabulary_of([one for own in self._images.values() for one in own.values()])
        graphs = join_named(path, vocabulary, list(images.values()))
        names = np.array(list(images), dtype=str)
        # Exports of two servers, once joined, may repeat a task id.
        ids = graphs.image_ids if len(set(graphs.image_ids)) == len(graphs) else names
        return replace(graphs, image_ids=ids, names=names, upright=True)

    @cached_property
    def _images(self) -> dict[str, dict[str, NamedGraph]]:
        return {
            split: _Export(path, self.image_root, self.image_key).read()
            for split, path in export_files(self.root).items()
        }


def export_files(root: Path) -> dict[str, Path]:
    """Return the export of each split that has one. A folder's only JSON file is for training."""
    if not (files := split_files(root)) and len(found := list(root.glob('*.json'))) == 1:
        return {'train': found[0]}
    return files


def image_name(url: str) -> str:
    """Return the file path in an image URL, such as 'a/1.jpg' of '/data/local-files/?d=a/1.jpg'."""
    parts = urlsplit(url)
    if parts.path.rstrip('/').endswith('/data/local-files'):
        return as_posix_name(parse_qs(parts.query).get('d', [url])[0])
    if len(parts.scheme) > 1 or url.startswith('/data/upload/'):
        return as_posix_name(unquote(parts.path))
    return as_posix_name(url)


def enclosing_box(value: Record, size: Sequence[int]) -> list[float]:
    """Return x1, y1, x2, y2 in pixels around a rectangle in percent of the (width, height) size.

    Its ``rotation`` is clockwise, in degrees, about the corner (x, y).
    """
    x, y, width, height = (
        as_number(value[key], key) * size[axis % 2] / 100
        for axis, key in enumerate(('x', 'y', 'width', 'height'))
    )
    angle = math.radians(as_number(value.get('rotation') or 0, 'rotation'))
    cos, sin = math.cos(angle), math.sin(angle)
    xs = [x + across * cos - down * sin for across in (0, width) for down in (0, height)]
    ys = [y + across * sin + down * cos for across in (0, width) for down in (0, height)]
    return [min(xs), min(ys), max(xs), max(ys)]


class _Export:
    """Reads one export, and counts what it leaves out."""

    def __init__(self, path: Path, image_root: Path | None, image_key: str | None) -> None:
        self.path, self.image_key = path, image_key
        self.folders = [image_root] if image_root else [path.parent / 'images', path.parent]
        self.images: dict[str, tuple[tuple[Any, ...], NamedGraph]] = {}
        self.name_of_file: dict[Path, str] = {}
        self.notes: defaultdict[str, list[str]] = defaultdict(list)
        self.task_id = ''

    def read(self) -> dict[str, NamedGraph]:
        """Return the annotated images by name, in the order of the names."""
        if not isinstance(tasks := read_json(self.path), list):
            is_coco = isinstance(tasks, dict) and 'images' in tasks
            hint = ' For a COCO file, pass --dataset coco.' * is_coco
            raise InputError(f'{self.path} is not a Label Studio export: a list of tasks.{hint}')
        if all(parse_records(self.path, 'task', tasks, self._add) or [False]):
            raise InputError(
                f'{self.path}: none of its {len(tasks):,} tasks has a submitted annotation with '
                'rectangles. Predictions count only once they are submitted in Label Studio.'
            )
        for note, ids in self.notes.items():
            logging.getLogger('mmsgg').warning(
                f'{self.path}: {note.format(f"{len(ids):,}")}, the first in task {ids[0]}.'
            )
        return {name: self.images[name][1] for name in sorted(self.images)}

    def _note(self, note: str) -> None:
        self.notes[note].append(self.task_id)

    def _add(self, task: Record) -> bool:
        """Keep the task's best annotation; return whether the task is left out."""
        if 'data' not in task:
            raise ValueError('it has no "data". Export as JSON: JSON-MIN leaves out the relations')
        name = image_name(self._url(as_object(task['data'], 'data')))
        self.task_id = name if task.get('id') is None else str(as_id(task['id']))
        annotations = as_list(task.get('annotations', task.get('completions')) or [], 'annotations')
        submitted = [
            one for one in annotations if not as_object(one, 'an annotation').get('was_cancelled')
        ]
        if not submitted:
            self._note('left out {} task(s) that are skipped or not annotated')
            return True
        if len(submitted) > 1 or name in self.images:
            self._note('took the ground truth or else the latest annotation of {} image(s)')
        best = max(submitted, key=_rank)
        results = [as_object(one, 'a result') for one in as_list(best['result'], 'result')]
        if (graph := self._graph(results, self._file(name))) is None:
            self._note('left out {} task(s) with neither rectangles nor an image file')
            return True
        if name not in self.images or _rank(best) > self.images[name][0]:
            self.images[name] = _rank(best), graph
        return False

    def _url(self, data: Record) -> str:
        if (key := self.image_key or 'image') in data:
            return as_text(data[key], f'data.{key}')
        urls = [url for url in data.values() if isinstance(url, str) and IMAGE_SUFFIX.search(url)]
        if self.image_key or len(urls) != 1:
            raise ValueError(
                f'its data has no {key!r}. With --dataset label_studio, set dataset.image_key '
                f'to one of {list(data)}'
            )
        return urls[0]

    def _candidates(self, name: str) -> Iterator[Path]:
        """Yield the local files that a name may mean, the longest match first."""
        parts = name.strip('/').split('/')
        for start in range(len(parts)):
            yield from (folder.joinpath(*parts[start:]) for folder in self.folders)
            if start == 0 and len(parts) > 1:
                yield from (Path(name), Path('/', name))
        yield from (folder / UPLOAD_PREFIX.sub('', parts[-1]) for folder in self.folders)

    def _file(self, name: str) -> Path:
        if (file := next(filter(is_file, self._candidates(name)), None)) is None:
            return self.folders[-1] / UPLOAD_PREFIX.sub('', name.rpartition('/')[2])
        if (other := self.name_of_file.setdefault(file, name)) != name:
            raise ValueError(
                f'its image {name} and the image {other} both match {file}. Keep the images '
                'under those names, beside the export or in dataset.image_root'
            )
        return file

    def _graph(self, results: list[Record], file: Path) -> NamedGraph | None:
        # A <Rectangle> tag and its <Labels> tag give two results with one id.
        regions: defaultdict[Id, Record] = defaultdict(dict)
        for place, result in enumerate(results):
            if result['type'] != 'relation':
                region = regions[as_id(result.get('id', f'result {place}'))]
                value = as_object(result.get('value', {}), 'value')
                if result['type'] in ('rectangle', 'labels') or 'rectanglelabels' in value:
                    region |= value
                elif result['type'] == 'rectanglelabels':
                    self._note('left out {} rectangle(s) without a label')
                elif 'original_width' in result and SHAPE.match(str(result['type'])):
                    self._note('left out {} region(s) that are not rectangles')
        size = _image_size(results, file)
        objects: list[tuple[str, list[float]]] = []
        places = dict.fromkeys(regions, -1)
        for id_, value in regions.items():
            if not value.keys() & {'width', 'height', 'rectanglelabels'}:
                continue
            if size is None:
                raise ValueError(
                    f'it has no original_width and original_height, and {file} is missing'
                )
            names = as_list(value.get('rectanglelabels') or value.get('labels') or [], 'labels')
            if not names:
                self._note('left out {} rectangle(s) without a label')
                continue
            if len(names) > 1:
                self._note('took the first label of {} rectangle(s) that have several')
            places[id_] = len(objects)
            objects.append((as_name(names[0], 'a label'), enclosing_box(value, size)))
        relations = (one for one in results if one['type'] == 'relation')
        triplets = [row for relation in relations for row in self._triplets(relation, places)]
        return None if size is None else named_graph(self.task_id, file, size, objects, triplets)

    def _triplets(self, relation: Record, places: dict[Id, int]) -> Iterator[tuple[int, int, str]]:
        ends = [look_up(places, relation, end, 'its regions') for end in ('from_id', 'to_id')]
        if (direction := str(relation.get('direction') or 'right')) not in DIRECTIONS:
            raise ValueError(f'direction is {direction!r}, but must be right, left or bi')
        if not (names := as_list(relation.get('labels') or [], "a relation's labels")):
            self._note('left out {} relation(s) without a label')
        elif min(ends) < 0:
            self._note('left out {} relation(s) of a region that is no labelled rectangle')
        else:
            for step in DIRECTIONS[direction]:
                subject, object_ = ends[::step]
                yield from ((subject, object_, as_name(name, 'a label')) for name in names)


def _rank(annotation: Record) -> tuple[bool, str, float]:
    """Order annotations: ground truth wins, and then the latest."""
    time = annotation.get('updated_at') or annotation.get('created_at') or ''
    number = as_id(annotation.get('id') or 0)
    return bool(annotation.get('ground_truth')), str(time), number if type(number) is int else 0


def _image_size(results: list[Record], file: Path) -> Sequence[int] | None:
    for result in results:
        size = as_size(result.get('original_width') or 0, result.get('original_height') or 0)
        if min(size) > 1:
            return size
    return load_image(str(file), upright=True).size if is_file(file) else None
