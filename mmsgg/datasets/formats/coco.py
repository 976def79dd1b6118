"""COCO with relations: the format for one's own data."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError, read_json
from mmsgg.utils.paths import as_posix_name
from mmsgg.utils.records import Id, as_id, as_name, as_number, as_text, look_up, parse_records

from ..base import SceneGraphDataset
from ..box_checks import check_coco_convention
from .by_image import as_size
from .coco_layout import image_folder, is_named, split_files, usual_names
from .recognition import other_format

Record = dict[str, Any]


@DATASETS.register_module()
class CocoDataset(SceneGraphDataset):
    """COCO JSON with relations, for custom data. Boxes refer to images after EXIF rotation.

    A Label Studio export, and the files that Visual Genome and Open Images publish, are
    recognised and passed to their own readers, with those readers' default options.
    """

    layout = """\
COCO with relations (docs/datasets.md) is laid out in one of these ways:
    {root}/{{train,val,test}}.json                    file_name is relative to {root}
    {root}/{{train,val,test}}/_annotations.coco.json  beside the images
    {root}/annotations/{{train,val,test}}.json        with the images in {root}/images
    one file, named by --data-root                    val and test are held out of it
"""

    def __init__(self, data_root: str, cache_dir: str = 'work_dirs/cache') -> None:
        super().__init__(data_root, cache_dir)
        reader = other_format(self.root)
        self._other = reader(data_root=data_root, cache_dir=cache_dir) if reader else None
        if self._other:
            self.published = self._other.published

    def stored(self) -> Sequence[str]:
        """Return the splits for which an annotation file is found."""
        if self._other:
            return self._other.stored()
        if self.splits_by_position and self.root.is_file():
            return ['train']
        return list(split_files(self.root))

    def read(self, split: str) -> GraphSet:
        """Find the split's annotation file and parse it with :func:`read_coco`."""
        if self._other:
            return self._other.read(split)
        return read_coco(split_files(self.root).get(split) or self.find(*usual_names(split)))

    def is_meant_for_testing(self) -> bool:
        """Tell whether there is a test file, or the root is a file named after 'test'."""
        if self._other:
            return self._other.is_meant_for_testing()
        return self.has_test_file() or (self.root.is_file() and is_named(self.root, 'test'))

    def check(self, graphs: GraphSet) -> None:
        """Check the boxes, and that they follow COCO's [x, y, width, height] convention."""
        if not self._other:
            check_coco_convention(graphs)  # again, now with the sizes of the image files
        super().check(graphs)


def read_coco(path: str | Path) -> GraphSet:
    """Read one COCO file, with or without relations. No image file is opened.

    Labels are numbered in the order of their ids; images and boxes keep the file's order. Names
    that differ only in case, spacing or underscores are merged, and background categories dropped.
    """
    file = _CocoFile(Path(path))
    classes = file.names('categories')
    predicates = file.names('rel_categories')
    class_index, predicate_index = _positions(classes), _positions(predicates)
    images = file.by_id('images', file.parse_image)
    image_index = _positions(images)
    box_counts = [0] * len(images)

    def parse_box(record: Record) -> tuple[Any, ...]:
        image = look_up(image_index, record, 'image_id', 'images')
        label = look_up(class_index, record, 'category_id', 'categories')
        corners = _corners(record['bbox'])
        score = 1 if record.get('score') is None else as_number(record['score'], 'score')
        crowd = record.get('iscrowd') in (1, '1', 'true', 'True')
        box_counts[image] += 1
        return image, box_counts[image] - 1, label, score, crowd, *corners

    objects = file.by_id('annotations', parse_box)

    def parse_relation(record: Record) -> tuple[int, ...]:
        image = look_up(image_index, record, 'image_id', 'images')
        ends = []
        for field in ('subject_id', 'object_id'):
            owner, position, *_ = look_up(objects, record, field, 'annotations')
            if owner != image:
                raise ValueError(f'{field} {record[field]!r} is a box of another image')
            ends.append(position)
        return image, *ends, look_up(predicate_index, record, 'predicate_id', 'rel_categories')

    relations = file.parse('rel_annotations', parse_relation)
    relation_rows, relation_offsets = _by_image(np.array(relations, np.int64), 4, len(images))
    box_rows, box_offsets = _by_image(np.array(list(objects.values())), 9, len(images))
    names = [image[0] for image in images.values()]
    folder, counts = image_folder(Path(path), names), Counter(names)
    graphs = GraphSet(
        source=str(path),
        vocabulary=Vocabulary(
            tuple(classes.values()), tuple(predicates.values()), tuple(classes), tuple(predicates)
        ),
        image_ids=np.array([str(id_) for id_ in images], dtype=str),
        paths=np.array([str(folder / name) for name in names], dtype=str),
        sizes=np.array([image[1:] for image in images.values()], np.int64).reshape(-1, 2),
        boxes=box_rows[:, 4:].astype(np.float32),
        labels=box_rows[:, 1].astype(np.int64),
        box_offsets=box_offsets,
        relations=relation_rows,
        relation_offsets=relation_offsets,
        names=np.array(
            [
                as_posix_name(name) + f'#{id_}' * (counts[name] > 1)
                for id_, name in zip(images, names, strict=True)
            ],
            dtype=str,
        ),
        scores=box_rows[:, 2].astype(np.float32),
        crowd=box_rows[:, 3] != 0,
        upright=True,
    )
    check_coco_convention(graphs)
    return graphs.with_merged_names()


class _CocoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = read_json(path)
        if isinstance(self.content, list):
            raise InputError(
                f'{path} is not a COCO file, but a list. To train on a Label Studio export, pass '
                "--dataset label_studio; on Visual Genome's relationships, --dataset vg_raw."
            )
        for section in ('images', 'categories', 'annotations'):
            if not isinstance(self.content, dict) or section not in self.content:
                raise InputError(f'{path} is not a COCO file: it has no "{section}" list.')

    def parse[T](self, section: str, parse: Callable[[Record], T]) -> list[T]:
        records = self.content.get(section) or []
        if not isinstance(records, list):
            raise InputError(f'{self.path}: "{section}" must be a list.')
        return parse_records(self.path, section, records, parse)

    def by_id[T](self, section: str, parse: Callable[[Record], T]) -> dict[Id, T]:
        table: dict[Id, T] = {}

        def add(record: Record) -> None:
            if (id_ := as_id(record['id'])) in table:
                raise ValueError('an earlier record has the same id')
            table[id_] = parse(record)

        self.parse(section, add)
        return table

    def names(self, section: str) -> dict[Id, str]:
        names = self.by_id(section, lambda record: as_name(record['name'], 'name'))
        return dict(sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0])))

    def parse_image(self, record: Record) -> tuple[str, int, int]:
        width, height = as_size(record.get('width') or 0, record.get('height') or 0)
        # Data without images needs no file names.
        name = as_text(record.get('file_name') or f'{record["id"]}.jpg', 'file_name')
        return name.replace('\\', '/'), width, height


def _positions(table: dict[Id, Any]) -> dict[Id, int]:
    return {id_: index for index, id_ in enumerate(table)}


def _corners(bbox: Any) -> tuple[float, float, float, float]:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError('bbox must be [x, y, width, height]')
    x, y, width, height = (as_number(value, 'bbox') for value in bbox)
    if width < 0 or height < 0:
        raise ValueError(f'bbox {bbox} has a negative width or height')
    return x, y, x + width, y + height


def _by_image(rows: np.ndarray, width: int, images: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by the image index in their first column; return the rest, and offsets."""
    rows = rows.reshape(-1, width)
    rows = rows[np.argsort(rows[:, 0], kind='stable')]
    return rows[:, 1:], np.searchsorted(rows[:, 0], np.arange(images + 1))
