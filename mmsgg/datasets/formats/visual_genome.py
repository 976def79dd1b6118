"""Visual Genome 150 as prepared by Xu et al., "Scene Graph Generation by Iterative Message
Passing" (CVPR 2017)."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.structures.image_keys import stable_hashes
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_id, as_number, parse_records

from ..base import SceneGraphDataset
from ..splits import SPLITS

# image_data.json lists these images; the h5 file has no rows for them.
CORRUPT_IDS = (1592, 1722, 4616, 4617)
VAL_IMAGES = 5000
IMAGE_FOLDERS = ('VG_100K', 'VG_100K_2')
# The h5 tables that are read, with their number of columns, grouped by what a row describes.
TABLES = {
    'image': dict.fromkeys(
        ('split', 'img_to_first_box', 'img_to_last_box', 'img_to_first_rel', 'img_to_last_rel'), 1
    ),
    'box': {'boxes_1024': 4, 'labels': 1},
    'rel': {'relationships': 2, 'predicates': 1},
}


@DATASETS.register_module()
class VisualGenomeDataset(SceneGraphDataset):
    """Visual Genome 150, read from the ``VG-SGG.h5`` file and its dictionaries.

    Args:
        val_images: Where the file marks no validation split, as the official one does, this many
            of the first training images with relations become it. By default that is 5,000; but a
            file with under ten times as many has a tenth held out, by a hash of their ids.
    """

    trains_on_repeats = True
    published = True
    layout = """\
Visual Genome 150 needs these files:
    {root}/VG-SGG.h5           or VG-SGG-with-attri.h5
    {root}/VG-SGG-dicts.json   or VG-SGG-dicts-with-attri.json
    {root}/image_data.json
    {root}/VG_100K/*.jpg       and VG_100K_2/*.jpg, or all in the first
The images:
    https://cs.stanford.edu/people/rak248/VG_100K_2/images.zip
    https://cs.stanford.edu/people/rak248/VG_100K_2/images2.zip
The h5 file and the dictionary:
    https://github.com/KaihuaTang/Scene-Graph-Benchmark.pytorch/blob/master/DATASET.md
image_data.json:
    https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/image_data.json.zip
For Visual Genome's own relationships.json, pass --dataset vg_raw.
"""

    def __init__(self, val_images: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.val_images = val_images
        self.h5_file = self.find('VG-SGG.h5', 'VG-SGG-with-attri.h5')
        self.dicts_file = self.find('VG-SGG-dicts.json', 'VG-SGG-dicts-with-attri.json')
        self.images_file = self.find('image_data.json')

    def stored(self) -> Sequence[str]:
        """Return the splits that have images, including the one held out by ``val_images``."""
        return [name for mark, name in enumerate(SPLITS) if (self._marks == mark).any()]

    def read(self, split: str) -> GraphSet:
        """Read the split's rows of the h5 file, and convert boxes from scale 1024 to pixels."""
        tables, vocabulary = self._tables, self._vocabulary
        rows = np.flatnonzero(self._marks == SPLITS.index(split))
        image_ids = self._images[rows, 0]
        paths = self._paths_of(image_ids)
        sizes = self._true_sizes(paths, self._images[rows, 1:])
        box_rows, box_images, box_offsets = self._expand('box', rows)
        relation_rows, relation_images, relation_offsets = self._expand('rel', rows)

        labels = tables['labels'][box_rows, 0]
        predicates = tables['predicates'][relation_rows, 0]
        ends = tables['relationships'][relation_rows]
        ends = ends - tables['img_to_first_box'][rows[relation_images]]
        foreign = ((ends < 0) | (ends >= np.diff(box_offsets)[relation_images, None])).any(1)
        self._refuse('relationships', relation_rows[foreign], 'names a box of another image')
        for table, table_rows, values, ids in (
            ('labels', box_rows, labels, vocabulary.class_ids),
            ('predicates', relation_rows, predicates, vocabulary.predicate_ids),
        ):
            self._refuse(table, table_rows[~np.isin(values, ids)], f'is not in {self.dicts_file}')
        boxes = tables['boxes_1024'][box_rows]

        return GraphSet(
            source=f'{self.h5_file} ({split} split)',
            vocabulary=vocabulary,
            image_ids=image_ids.astype(str),
            paths=paths,
            sizes=sizes,
            boxes=_to_pixels(boxes, sizes[box_images]),
            labels=np.searchsorted(vocabulary.class_ids, labels),
            box_offsets=box_offsets,
            relations=np.column_stack(
                [ends, np.searchsorted(vocabulary.predicate_ids, predicates)]
            ),
            relation_offsets=relation_offsets,
        )

    @cached_property
    def _tables(self) -> dict[str, np.ndarray]:
        import h5py  # slow to import, and needed by no other format

        tables = {}
        try:
            with h5py.File(self.h5_file, 'r', locking=False) as file:
                for group in TABLES.values():
                    for name, columns in group.items():
                        tables[name] = np.asarray(file[name], np.int64).reshape(-1, columns)
                    if len({len(tables[name]) for name in group}) > 1:
                        raise ValueError(f'{", ".join(group)} differ in length')
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f'{self.h5_file} is not a whole VG-SGG file: {error}.') from None
        return tables

    @cached_property
    def _images(self) -> np.ndarray:
        """(rows, 3) id, recorded width and recorded height for each row of the h5 file."""

        def parse(record: dict[str, Any]) -> tuple[int, ...]:
            sizes = (max(as_number(record.get(key) or 0, key), 0) for key in ('width', 'height'))
            return int(as_number(as_id(record['image_id']), 'image_id')), *map(round, sizes)

        records = read_json(self.images_file)
        if not isinstance(records, list):
            raise InputError(f'{self.images_file} must be a list of images.')
        images = np.array(parse_records(self.images_file, '', records, parse), int).reshape(-1, 3)
        ids, counts = np.unique(images[:, 0], return_counts=True)
        if (counts > 1).any():
            raise InputError(f'{self.images_file} lists image {ids[counts.argmax()]} twice.')
        rows = len(self._tables['split'])
        if len(images) != rows:
            images = images[~np.isin(images[:, 0], CORRUPT_IDS)]
        if len(images) != rows:
            raise InputError(
                f'{self.images_file} lists {len(images):,} images besides the corrupt ones, but '
                f'{self.h5_file} has {rows:,}. They are matched by position, so they must agree.'
            )
        return images

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        dicts = read_json(self.dicts_file)
        names, ids = [], []
        for key in ('label_to_idx', 'predicate_to_idx'):
            try:
                # Some copies list the background under id 0.
                table = sorted((int(i), name) for name, i in dicts[key].items() if int(i) > 0)
            except AttributeError, KeyError, OverflowError, TypeError, ValueError:
                raise InputError(f'{self.dicts_file} needs "{key}": names to numbers.') from None
            ids.append(tuple(id_ for id_, _ in table))
            for (id_, name), (next_id, next_name) in pairwise(table):
                if id_ == next_id:
                    raise InputError(f'{self.dicts_file}: {name!r} and {next_name!r} share an id.')
            names.append(tuple(name for _, name in table))
        return Vocabulary(names[0], names[1], ids[0], ids[1])

    @cached_property
    def _marks(self) -> np.ndarray:
        """(rows,) the position in ``SPLITS`` of each image's split."""
        marks = self._tables['split'][:, 0].copy()
        related = (self._tables['img_to_first_box'] >= 0) & (self._tables['img_to_first_rel'] >= 0)
        usable, count = np.flatnonzero((marks == 0) & related[:, 0]), self.val_images
        if (marks == 1).any() or not len(usable):
            return marks
        if count is None:
            count = VAL_IMAGES
            if len(usable) <= 10 * count and not self.splits_by_position:
                usable = usable[stable_hashes(self._images[usable, 0].astype(str)).argsort()]
                count = max(round(len(usable) / 10), 1)
        if len(usable) <= count:
            raise InputError(
                f'{self.h5_file} marks no validation split, and its {len(usable):,} training '
                f'images cannot spare {count:,}. Lower dataset.val_images.'
            )
        marks[usable[:count]] = 1
        return marks

    def _paths_of(self, image_ids: np.ndarray) -> np.ndarray:
        first, second = (self.root / folder for folder in IMAGE_FOLDERS)
        in_second = {path.name for path in second.iterdir()} if second.is_dir() else set()
        names = (f'{image_id}.jpg' for image_id in image_ids)
        return np.array([f'{second if n in in_second else first}/{n}' for n in names], dtype=str)

    def _true_sizes(self, paths: np.ndarray, recorded: np.ndarray) -> np.ndarray:
        """A few recorded sizes are wrong; the image file is right."""
        headers = self.headers(paths)
        stored = headers[:, :2]
        turned = (headers[:, 2] == 1) & (stored[:, ::-1] == recorded).all(1)
        return np.where((turned | (stored[:, 0] == 0))[:, None], recorded, stored)

    def _expand(self, kind: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the 'box' or 'rel' rows of the images ``rows``, the image of each, and offsets."""
        first, last = (self._tables[f'img_to_{end}_{kind}'][rows, 0] for end in ('first', 'last'))
        counts = np.where(first < 0, 0, last - first + 1)
        length = len(self._tables[next(iter(TABLES[kind]))])
        self._refuse(
            f'img_to_last_{kind}', rows[(counts < 0) | (last >= length)], 'is out of range'
        )
        offsets = np.concatenate([[0], counts.cumsum()])
        images = np.repeat(np.arange(len(rows)), counts)
        return first[images] + np.arange(len(images)) - offsets[images], images, offsets

    def _refuse(self, table: str, bad_rows: np.ndarray, cause: str) -> None:
        if len(bad_rows):
            value = self._tables[table][bad_rows[0]].tolist()
            raise InputError(f'{self.h5_file}: {table}[{bad_rows[0]}] = {value} {cause}.')


def _to_pixels(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Turn centre and size at scale 1024 into corners, rounding as the reference code does."""
    corner = np.trunc(boxes[:, :2] - boxes[:, 2:] / 2)
    corners = np.hstack([corner, corner + boxes[:, 2:]]) * sizes.max(1, keepdims=True) / 1024
    return corners.clip(0, np.tile(sizes - 1, 2)).astype(np.float32)
