"""The CSV files of Kuznetsova et al., "The Open Images Dataset V4" (IJCV 2020), and later ones."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError
from mmsgg.utils.errors import report
from mmsgg.utils.records import as_name, as_number, as_text

from ..base import SceneGraphDataset
from ..box_checks import SLACK
from .coco_layout import SPELLINGS, is_named, split_files
from .named import NamedGraph, join_named, jpeg_paths, named_graph, vocabulary_of

CORNERS = ('XMin', 'YMin', 'XMax', 'YMax')
COLUMNS = (
    'ImageID',
    'RelationshipLabel',
    *(f'{name}{end}' for end in '12' for name in ('LabelName', *CORNERS)),
)
# The side in pixels that stands in for the size of an image without a file.
NOMINAL_SIDE = 1024
Object = tuple[str, tuple[float, ...]]


@DATASETS.register_module()
class OpenImagesCSVDataset(SceneGraphDataset):
    """Open Images' visual relationships, in its own CSV files.

    An equal class and box mean one object. A row with the label "is" gives an attribute: its
    object is kept, but it is no relation.
    """

    published = True
    layout = """\
Open Images' own files, from https://storage.googleapis.com/openimages/web/download_v6.html:
    {root}/*{{train,validation,test}}*vrd.csv      or just one; or these in annotations/
    {root}/*class*.csv                           such as class-descriptions-boxable.csv
    {root}/{{train,validation,test}}/*.jpg         or images/*.jpg
"""

    def stored(self) -> Sequence[str]:
        """Return the splits that have a file. A single file is divided into all three."""
        return list(relation_files(self.root))

    def is_meant_for_testing(self) -> bool:
        """Tell whether there is a test file, or the only file is named after 'test'."""
        return self.has_test_file() or is_named(relation_files(self.root)['train'], 'test')

    def read(self, split: str) -> GraphSet:
        """Parse the split's file, and scale its boxes from shares of the image to pixels."""
        path = relation_files(self.root).get(split) or self.find(f'*{SPELLINGS[split][-1]}*vrd.csv')
        vocabulary = vocabulary_of([image for own in self._images.values() for image in own])
        graphs = join_named(path, vocabulary, self._images[split])
        sizes = self.headers(graphs.paths)[:, :2].astype(np.int64)
        if (unknown := ~sizes.all(1)).any():
            sizes[unknown] = NOMINAL_SIDE
            logging.getLogger('mmsgg').warning(
                f'{path}: {unknown.sum():,} image(s), such as {graphs.paths[unknown.argmax()]}, '
                f'have no readable file, and are taken to be {NOMINAL_SIDE} pixels square.'
            )
        boxes = graphs.boxes * np.tile(sizes, 2)[graphs.box_images()]
        return replace(graphs, sizes=sizes, boxes=boxes.astype(np.float32))

    @cached_property
    def _images(self) -> dict[str, list[NamedGraph]]:
        return {split: _read_file(path) for split, path in relation_files(self.root).items()}


def relation_files(root: Path) -> dict[str, Path]:
    """Return the relationship file of each split that has one; ``root`` is a file or a folder."""
    if root.is_file():
        return split_files(root)
    found = [
        path
        for pattern in ('*vrd*.csv', 'annotations/*vrd*.csv')
        for path in sorted(root.glob(pattern))
        if not any(word in path.name for word in ('class', 'bbox', 'labels'))
    ]
    if len(found) == 1:
        return {'train': found[0]}
    files: dict[str, Path] = {}
    for split, words in SPELLINGS.items():
        for path in found:
            if any(is_named(path, word) for word in words) and (
                files.setdefault(split, path) != path
            ):
                raise InputError(
                    f'{files[split]} and {path} are both for the {split} split. Name the training '
                    'file with --data-root.'
                )
    return files


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row that is not blank."""
    try:
        with path.open(encoding='utf-8-sig', newline='') as file:
            delimiter = max(',;\t', key=file.read(4096).count)
            file.seek(0)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}.') from None
    except (UnicodeError, csv.Error) as error:
        raise InputError(f'{path} is not a UTF-8 CSV file: {error}.') from None


def _class_names(folder: Path) -> dict[str, str]:
    """Return the display name of each label, such as 'Man' for '/m/04yx4'."""
    names: dict[str, str] = {}
    for path in sorted(folder.glob('*class*.csv')):
        for _, cells in _rows(path):
            if len(cells) > 1 and cells[0] and cells[1]:
                label, name = cells[1::-1] if cells[1].startswith('/') else cells[:2]
                names.setdefault(label, as_name(name, 'a class'))
    return names


def _read_file(path: Path) -> list[NamedGraph]:
    """Return the images in the order of their ids, with boxes in shares of the image."""
    rows, classes = _rows(path), _class_names(path.parent)
    header = [name.lower() for name in next(rows, (0, list[str]()))[1]]
    # The download page's spelling of this column differs from that of the files.
    header = ['relationshiplabel' if name == 'relationlabel' else name for name in header]
    if missing := [name for name in COLUMNS if header.count(name.lower()) != 1]:
        raise InputError(
            f'{path} is not an Open Images relationship file: its first row must name each of '
            f'these columns once: {", ".join(missing)}.'
        )
    columns = {name: header.index(name.lower()) for name in COLUMNS}
    objects: defaultdict[str, set[Object]] = defaultdict(set)
    relations: defaultdict[str, list[tuple[Object, Object, str]]] = defaultdict(list)
    for line, cells in rows:
        try:
            if len(cells) <= max(columns.values()) or any(cells[len(header) :]):
                raise ValueError(f'it has {len(cells)} cells, but the header has {len(header)}')
            row = {name: cells[column] for name, column in columns.items()}
            image_id, subject = as_text(row['ImageID'], 'ImageID'), _object(row, '1', classes)
            predicate = as_name(row['RelationshipLabel'], 'RelationshipLabel').lower()
            if predicate != 'is':
                object_ = _object(row, '2', classes)
                relations[image_id].append((subject, object_, predicate.replace('_', ' ')))
                objects[image_id].add(object_)
            objects[image_id].add(subject)
        except ValueError as error:
            report(f'{path}: line {line}: {error}.')
        except KeyError as error:
            raise InputError(
                f'{path}: line {line}: the class {error} has no name in {path.parent}/*class*.csv. '
                "Put Open Images' class-descriptions-boxable.csv there."
            ) from None

    root = path.parent.parent if path.parent.name == 'annotations' else path.parent
    own = [word for words in SPELLINGS.values() for word in words if is_named(path, word)]
    folders = [
        root / name for name in ('images', *own, *(f'images/{word}' for word in own), '')
    ] + sorted(folder for word in own for folder in root.glob(f'{word}_?'))
    files, images = jpeg_paths(folders), []
    for image_id in sorted(objects):
        index = {one: place for place, one in enumerate(sorted(objects[image_id]))}
        triplets = [(index[s], index[o], predicate) for s, o, predicate in relations[image_id]]
        file = files.get(image_id) or folders[0] / f'{image_id}.jpg'
        images.append(named_graph(image_id, file, (0, 0), list(index), triplets))
    return images


def _object(row: dict[str, str], end: str, classes: dict[str, str]) -> Object:
    box = tuple(as_number(row[name + end], name + end) for name in CORNERS)
    if min(box) < -SLACK or max(box) > 1 + SLACK:
        raise ValueError(f'box {end} is {list(box)}, but must be in shares of the image, 0 to 1')
    label = as_name(row[f'LabelName{end}'], f'LabelName{end}')
    return classes[label] if label.startswith('/') else label, box
