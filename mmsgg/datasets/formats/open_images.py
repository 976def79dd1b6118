"""Open Images V6, as prepared by SHTUPLUS/PySGG."""

from typing import Any

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_index, as_list, as_text

from ..base import SceneGraphDataset
from .by_image import ImageRecord, as_box, as_relations, as_size, names_in, numbered, read_images


@DATASETS.register_module()
class OpenImagesDataset(SceneGraphDataset):
    """Open Images V6 visual relationships, in PySGG's preprocessed JSON files."""

    trains_on_repeats = True
    published = True
    layout = """\
Open Images V6 is laid out as by https://github.com/SHTUPLUS/PySGG/blob/main/DATASET.md:
    {root}/annotations/categories_dict.json
    {root}/annotations/vrd-{{train,val,test}}-anno.json
    {root}/images/*.jpg
For Open Images' own CSV files, pass --dataset openimages.
"""

    def read(self, split: str) -> GraphSet:
        """Parse ``vrd-<split>-anno.json``, whose boxes are x1, y1, x2, y2 in pixels."""
        path = self.find('annotations/categories_dict.json')
        names = read_json(path)
        vocabulary = numbered(names_in(path, names, 'obj'), names_in(path, names, 'rel'))
        path = self.find(f'annotations/vrd-{split}-anno.json')
        if not isinstance(records := read_json(path), list):
            raise InputError(f'{path} is not an Open Images file: a list with a record per image.')

        def parse(record: dict[str, Any]) -> ImageRecord:
            name = record['img_fn']
            name = str(name) if type(name) is int else as_text(name, 'img_fn')
            boxes = [as_box(box) for box in as_list(record['bbox'], 'bbox')]
            labels = [
                as_index(label, 'det_labels', 'classes', vocabulary.classes)
                for label in as_list(record['det_labels'], 'det_labels', len(boxes))
            ]
            relations = as_relations(record['rel'], 'rel', boxes, vocabulary)
            size = as_size(*as_list(record['img_size'], 'img_size', 2))
            file = self.root / 'images' / f'{name}.jpg'
            return ImageRecord(name, file, size, boxes, labels, relations)

        return read_images(path, 'record', vocabulary, records, parse)
