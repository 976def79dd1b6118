"""Lu et al., "Visual Relationship Detection with Language Priors" (ECCV 2016)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_index, as_list, as_object

from ..base import SceneGraphDataset
from .by_image import ImageRecord, as_box, names_in, numbered, read_images


@DATASETS.register_module()
class VRDDataset(SceneGraphDataset):
    """The Stanford VRD dataset. Objects have no ids, so equal class and box mean one object."""

    published = True
    layout = """\
Stanford VRD, from https://cs.stanford.edu/people/ranjaykrishna/vrd/, is laid out as:
    {root}/annotations_{{train,test}}.json, objects.json, predicates.json   or in json_dataset/
    {root}/sg_{{train,test}}_images/                                        or in sg_dataset/
"""

    def stored(self) -> Sequence[str]:
        """Return 'train' and 'test'; the validation split is held out of the training file."""
        return 'train', 'test'

    def _file(self, name: str) -> Path:
        return self.find(f'{name}.json', f'json_dataset/{name}.json')

    def read(self, split: str) -> GraphSet:
        """Parse ``annotations_<split>.json``, whose boxes are ordered y1, y2, x1, x2."""
        path = self._file(f'annotations_{split}')
        lists = map(self._file, ('objects', 'predicates'))
        vocabulary = numbered(*(names_in(file, read_json(file)) for file in lists))
        if not isinstance(content := read_json(path), dict):
            raise InputError(f'{path} is not a VRD file: an object from file names to triplets.')
        folder = self.root / f'sg_{split}_images'
        folder = folder if folder.is_dir() else self.root / 'sg_dataset' / folder.name

        def parse(record: dict[str, Any]) -> ImageRecord:
            objects: dict[tuple[int, tuple[float, ...]], int] = {}

            def index(end: Any) -> int:
                label = as_index(
                    as_object(end, 'an end')['category'], 'category', 'classes', vocabulary.classes
                )
                box = as_box(end['bbox'], order=('y1', 'y2', 'x1', 'x2'))
                return objects.setdefault((label, box), len(objects))

            rows = [as_object(row, 'a triplet') for row in as_list(record['triplets'], 'the entry')]
            relations = [
                (
                    index(row['subject']),
                    index(row['object']),
                    as_index(row['predicate'], 'predicate', 'predicates', vocabulary.predicates),
                )
                for row in rows
            ]
            labels, boxes = [label for label, _ in objects], [box for _, box in objects]
            name = record['id']
            return ImageRecord(name, folder / name, (0, 0), boxes, labels, relations)

        records = ({'id': name, 'triplets': triplets} for name, triplets in content.items())
        return read_images(path, 'image', vocabulary, records, parse)
