"""The JSON files of Krishna et al., "Visual Genome" (IJCV 2017), as they are published."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.io.json_list import stream_list
from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError
from mmsgg.utils.records import Id, as_id, as_list, as_name, as_number, as_object

from ..base import SceneGraphDataset
from ..strays import parse_images
from .by_image import as_size, numbered
from .named import NamedGraph, join_named, jpeg_paths, named_graph, vocabulary_of
from .visual_genome import CORRUPT_IDS, IMAGE_FOLDERS

Record = dict[str, Any]
Object = tuple[str, Sequence[float]]
# The objects of an image: their names, (n, 4) corners, and the index of each object id.
Objects = tuple[list[str], np.ndarray, dict[Id, int]]


@DATASETS.register_module()
class RawVisualGenomeDataset(SceneGraphDataset):
    """Visual Genome's open vocabulary, in lower case and cut to its commonest names.

    This is not the VG150 benchmark: synonyms and overlapping boxes are not merged, and the
    validation and test splits are held out by image id.

    Args:
        max_classes: Keep this many classes. Other objects are left out, with their relations.
            None keeps all.
        max_predicates: Keep this many predicates, counted among the objects that are kept.
    """

    published = True
    layout = """\
Visual Genome's own files, from https://homes.cs.washington.edu/~ranjay/visualgenome/api.html:
    {root}/relationships.json
    {root}/image_data.json       the sizes of the images
    {root}/objects.json          optional: adds the objects that have no relation
    {root}/VG_100K/*.jpg         and VG_100K_2/*.jpg, or images/*.jpg
"""

    def __init__(
        self, max_classes: int | None = 150, max_predicates: int | None = 50, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        for name, limit in (('max_classes', max_classes), ('max_predicates', max_predicates)):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise InputError(f'dataset.{name} is {limit!r}, but must be 1 or more, or None.')
        self.max_classes, self.max_predicates = max_classes, max_predicates

    def stored(self) -> Sequence[str]:
        """Return 'train': the files mark no splits."""
        return ['train']

    def read(self, split: str) -> GraphSet:
        """Stream the files one image at a time, and drop the annotations with rare names."""
        path = self.root if self.root.is_file() else self.find('relationships.json')
        sizes = _by_image(path.with_name('image_data.json'), _size)
        objects = _by_image(path.with_name('objects.json'), _objects)
        folders = [path.parent / name for name in (*IMAGE_FOLDERS, 'images', '')]
        files = jpeg_paths(folders)

        def parse(record: Record) -> NamedGraph:
            id_ = _image_id(record)
            file = files.get(str(id_)) or folders[0] / f'{id_}.jpg'
            graph = _graph(record, objects.pop(id_, None))
            return named_graph(str(id_), file, sizes.get(id_, (0, 0)), *graph)

        by_id = _by_image(path, parse)
        images = [by_id[id_] for id_ in sorted(by_id, key=str) if id_ not in CORRUPT_IDS]
        return self._with_known_sizes(self._cut(join_named(path, vocabulary_of(images), images)))

    def _cut(self, whole: GraphSet) -> GraphSet:
        names = whole.vocabulary
        classes, class_map = _commonest(names.classes, whole.labels, self.max_classes)
        graphs = whole.with_boxes(class_map[whole.labels] >= 0)
        predicates, predicate_map = _commonest(
            names.predicates, graphs.relations[:, 2], self.max_predicates
        )
        graphs = graphs.with_labels(numbered(classes, predicates), class_map, predicate_map)
        if len(graphs.boxes) < len(whole.boxes) or len(graphs.relations) < len(whole.relations):
            logging.getLogger('mmsgg').warning(
                f'{whole.source}: dataset.max_classes and .max_predicates keep '
                f'{len(graphs.boxes):,} of {len(whole.boxes):,} boxes and '
                f'{len(graphs.relations):,} of {len(whole.relations):,} relations.'
            )
        return graphs

    def _with_known_sizes(self, graphs: GraphSet) -> GraphSet:
        """Take a size that is not recorded from the image file, or else from the boxes' extent."""
        sizes, unknown = graphs.sizes.copy(), ~graphs.sizes.all(1)
        sizes[unknown] = self.headers(graphs.paths[unknown])[:, :2]
        if (unknown := ~sizes.all(1)).any():
            extents = np.ones_like(sizes)
            np.maximum.at(extents, graphs.box_images(), np.ceil(graphs.boxes[:, 2:]).astype(int))
            sizes[unknown] = extents[unknown]
            logging.getLogger('mmsgg').warning(
                f'{graphs.source}: {unknown.sum():,} image(s), such as '
                f'{graphs.image_ids[unknown.argmax()]}, have neither a file nor a size in '
                'image_data.json. They are taken to end where their boxes end.'
            )
        return replace(graphs, sizes=sizes)


def _commonest(
    names: Sequence[str], labels: np.ndarray, limit: int | None
) -> tuple[list[str], np.ndarray]:
    """Return the commonest names in their order, and each name's new label or -1."""
    counts = np.bincount(labels, minlength=len(names))
    kept = np.sort(np.argsort(-counts, kind='stable')[: np.count_nonzero(counts)][:limit])
    mapping = np.full(len(names), -1)
    mapping[kept] = np.arange(len(kept))
    return [names[label] for label in kept.tolist()], mapping


def _image_id(record: Record) -> Id:
    return as_id(record['id' if 'image_id' not in record and 'id' in record else 'image_id'])


def _by_image[T](path: Path, parse: Callable[[Record], T]) -> dict[Id, T]:
    """Parse a file's records by image id. A missing file has none."""
    table: dict[Id, T] = {}

    def add(record: Record) -> None:
        if (id_ := _image_id(record)) in table:
            raise ValueError('an earlier record is for the same image')
        table[id_] = parse(record)

    if path.is_file():
        # An error of the whole file must not count as one stray record.
        failures: list[InputError] = []

        def records() -> Iterator[Any]:
            try:
                yield from stream_list(path)
            except InputError as error:
                failures.append(error)

        parse_images(path, 'record', records(), add)
        if failures:
            raise failures[0]
    return table


def _size(record: Record) -> Sequence[int]:
    return as_size(record.get('width') or 0, record.get('height') or 0)


def _word(value: Any, what: str) -> str:
    """Return a name in lower case, shared between its uses. The files hold a few empty ones."""
    if isinstance(value, str) and not value.strip():
        return ''
    return sys.intern(' '.join(as_name(value, what).lower().split()))


def _object(value: Any) -> tuple[Id, Object]:
    fields = as_object(value, 'an object')
    names = as_list(fields['names'], 'names') if 'name' not in fields else [fields['name']]
    x, y, w, h = (as_number(fields[key], key) for key in 'xywh')
    name = _word(names[0], "an object's name") if names else ''
    return as_id(fields['object_id']), (name, (x, y, x + w, y + h))


def _objects(record: Record) -> Objects:
    rows = as_list(record['objects'], 'objects')
    parsed = list(map(_object, rows))
    places = {
        as_id(alias): place
        for place, row in enumerate(rows)
        for alias in as_list(row.get('merged_object_ids') or [], 'merged_object_ids')
    }
    places |= {id_: place for place, (id_, _) in enumerate(parsed)}
    boxes = np.array([box for _, (_, box) in parsed], float)
    return [name for _, (name, _) in parsed], boxes, places


def _graph(
    record: Record, listed: Objects | None
) -> tuple[list[Object], list[tuple[int, int, str]]]:
    """Return an image's objects and triplets. Those of ``objects.json`` win over a relation's."""
    names, boxes, places = listed or ([], np.empty((0, 4)), {})
    own = [(name, tuple(box)) for name, box in zip(names, boxes.tolist(), strict=True)]
    found: dict[Id, Object] = {id_: own[place] for id_, place in places.items()}
    rows = []
    for row in as_list(record['relationships'], 'relationships'):
        ends = [_object(as_object(row, 'a relationship')[end]) for end in ('subject', 'object')]
        for id_, one in ends:
            if id_ not in places:  # the choice among differing copies ignores their order
                found[id_] = max(found.get(id_, one), one)
        rows.append((ends[0][0], ends[1][0], _word(row['predicate'], 'predicate')))
    objects = sorted({one for one in found.values() if one[0]})
    index = {one: place for place, one in enumerate(objects)}
    return objects, [
        (index[found[s]], index[found[o]], predicate)
        for s, o, predicate in rows
        if predicate and found[s] in index and found[o] in index
    ]
