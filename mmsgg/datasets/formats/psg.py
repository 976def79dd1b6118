"""The boxes of Yang et al., "Panoptic Scene Graph Generation" (ECCV 2022). No mask is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import as_id, as_index, as_list, as_object, as_text

from ..base import SceneGraphDataset
from .by_image import ImageRecord, as_box, as_relations, as_size, names_in, numbered, read_images


@DATASETS.register_module()
class PSGDataset(SceneGraphDataset):
    """The PSG dataset, with thing and stuff classes as boxes.

    A repeated triplet counts once, as in OpenPSG.
    """

    published = True
    layout = """\
PSG is laid out as by https://github.com/Jingkang50/OpenPSG:
    {root}/psg/psg.json                        or psg_train_val.json, or either in {root}
    {root}/coco/{{train2017,val2017}}/*.jpg    or these folders in {root}
"""

    def stored(self) -> Sequence[str]:
        """Return 'train' and 'test'; the validation split is held out of the training images."""
        return 'train', 'test'

    def read(self, split: str) -> GraphSet:
        """Parse the one annotation file, whose ``test_image_ids`` define the test split."""
        names = ('psg.json', 'psg_train_val.json')
        path = self.find(*(folder + name for name in names for folder in ('psg/', '')))
        content = read_json(path)
        things, stuff, predicates = (
            names_in(path, content, f'{kind}_classes') for kind in ('thing', 'stuff', 'predicate')
        )
        vocabulary = numbered(things + stuff, predicates)
        try:
            records = as_list(content.get('data'), 'data')
            tested = [
                str(as_id(i)) for i in as_list(content.get('test_image_ids'), 'test_image_ids')
            ]
        except ValueError as error:
            raise InputError(f'{path}: {error}.') from None
        folder = self.root / 'coco' if (self.root / 'coco').is_dir() else self.root

        def parse(record: dict[str, Any]) -> ImageRecord:
            objects = [
                as_object(row, 'an annotation')
                for row in as_list(record['annotations'], 'annotations')
            ]
            boxes = [as_box(row['bbox']) for row in objects]
            relations = as_relations(record['relations'], 'relations', boxes, vocabulary)
            return ImageRecord(
                str(as_id(record['image_id'])),
                folder / as_text(record['file_name'], 'file_name'),
                as_size(record['width'], record['height']),
                boxes,
                [
                    as_index(row['category_id'], 'category_id', 'classes', vocabulary.classes)
                    for row in objects
                ],
                list(dict.fromkeys(map(tuple, relations))),
            )

        graphs = read_images(path, 'data', vocabulary, records, parse)
        return graphs.subset(np.isin(graphs.image_ids, tested) == (split == 'test'))
