"""The built-in synthetic sample, written out as COCO with relations."""

import random
from collections.abc import Sequence
from typing import Any

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet
from mmsgg.utils import atomic_write, write_json

from ..formats.coco import CocoDataset, read_coco
from ..splits import SPLITS
from .drawing import CLASSES, HEIGHT, PREDICATES, WIDTH, draw_scene

# Part of the folder's name: raise it whenever the scenes change.
VERSION = 1


@DATASETS.register_module()
class SampleDataset(CocoDataset):
    """Synthetic scenes, drawn on first use into a folder of their own under ``data_root``.

    Args:
        images: How many images the train, val and test splits have.
        unannotated: The share of true relations that the training split leaves out. The other
            splits are complete.
    """

    def __init__(
        self, images: tuple[int, int, int] = (400, 60, 100), unannotated: float = 0.3, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.images = dict(zip(SPLITS, images, strict=True))
        self.unannotated = unannotated
        self.root /= '_'.join(map(str, (f'synthetic_v{VERSION}', *images, unannotated)))

    def stored(self) -> Sequence[str]:
        """Return all three splits, since each is generated on demand."""
        return SPLITS

    def read(self, split: str) -> GraphSet:
        """Read the split's COCO file, after generating it and its images if it is missing."""
        if not (self.root / f'{split}.json').exists():
            self._write(split)
        return read_coco(self.root / f'{split}.json')

    def _write(self, split: str) -> None:
        coco: dict[str, list[dict[str, Any]]] = {
            'categories': [{'id': i, 'name': name} for i, name in enumerate(CLASSES, 1)],
            'rel_categories': [{'id': i, 'name': name} for i, name in enumerate(PREDICATES, 1)],
            'images': [],
            'annotations': [],
            'rel_annotations': [],
        }
        for image_id in range(1, self.images[split] + 1):
            rng = random.Random(f'{split} {image_id}')
            scene, name = draw_scene(rng), f'{split}/{image_id}.png'
            with atomic_write(self.root / name) as file:
                scene.image.save(file, 'PNG')
            coco['images'].append(dict(id=image_id, file_name=name, width=WIDTH, height=HEIGHT))
            first = len(coco['annotations']) + 1
            coco['annotations'] += [
                dict(
                    id=id_,
                    image_id=image_id,
                    category_id=CLASSES.index(label) + 1,
                    bbox=[x1, y1, x2 - x1, y2 - y1],
                )
                for id_, (label, (x1, y1, x2, y2)) in enumerate(scene.objects, first)
            ]
            coco['rel_annotations'] += [
                dict(
                    image_id=image_id,
                    subject_id=first + subject,
                    object_id=first + object_,
                    predicate_id=PREDICATES.index(predicate) + 1,
                )
                for subject, object_, predicate in scene.relations
                if split != 'train' or rng.random() >= self.unannotated
            ]
        # Written last, so that its presence means that the split is whole.
        write_json(self.root / f'{split}.json', coco, indent=None)
