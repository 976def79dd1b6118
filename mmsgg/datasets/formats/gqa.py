"""The scene graphs of Hudson and Manning, "GQA" (CVPR 2019)."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.utils import InputError, read_json
from mmsgg.utils.records import (
    as_id,
    as_list,
    as_name,
    as_number,
    as_object,
)

from ..base import SceneGraphDataset
from ..strays import parse_images
from .by_image import ImageRecord, as_size, join_images, numbered

FILES = {'train': 'train_sceneGraphs.json', 'test': 'val_sceneGraphs.json'}


class _Scene(NamedTuple):
    image_id: str
    size: list[int]
    boxes: list[tuple[float, ...]]
    names: list[str]
    relations: list[tuple[int, int, str]]


@DATASETS.register_module()
class GQADataset(SceneGraphDataset):
    """GQA's open vocabulary, cut to its commonest names. Its validation file is the test split.

    The names are counted in the training file or, without one, in the other.

    Args:
        max_classes: Objects of rarer classes are left out, with their relations. None keeps all.
        max_predicates: The same limit for predicates.
        without: Predicates to leave out. The two defaults make up nine relations in ten.
    """

    published = True
    layout = """\
GQA's scene graphs, from https://cs.stanford.edu/people/dorarad/gqa/, are laid out as:
    {root}/{{train,val}}_sceneGraphs.json
    {root}/images/*.jpg
"""

    def __init__(
        self,
        max_classes: int | None = 200,
        max_predicates: int | None = 100,
        without: Sequence[str] = ('to the left of', 'to the right of'),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.max_classes, self.max_predicates, self.without = max_classes, max_predicates, without
        self._scenes: dict[Path, list[_Scene]] = {}

    def stored(self) -> Sequence[str]:
        """Return 'train' and 'test'; the validation split is held out of the training file."""
        return tuple(FILES)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The most frequent classes and predicates, in alphabetical order."""
        path = self.find(*FILES.values())
        scenes = self._scenes[path] = _read_scenes(path)
        predicates = (p for scene in scenes for *_, p in scene.relations if p not in self.without)
        return numbered(
            _commonest((name for scene in scenes for name in scene.names), self.max_classes),
            _commonest(predicates, self.max_predicates),
        )

    def read(self, split: str) -> GraphSet:
        """Parse a scene graph file, and drop the annotations outside the vocabulary."""
        path, vocabulary = self.find(FILES[split]), self.vocabulary
        scenes = self._scenes.pop(path, None) or _read_scenes(path)
        classes, predicates = (
            {name: label for label, name in enumerate(names)}
            for names in (vocabulary.classes, vocabulary.predicates)
        )

        def cut(scene: _Scene) -> ImageRecord:
            known = [i for i, name in enumerate(scene.names) if name in classes]
            new = {old: place for place, old in enumerate(known)} | {-1: -1}  # a missing box
            relations = [
                (new[s], new[o], predicates[p])
                for s, o, p in scene.relations
                if s in new and o in new and p in predicates
            ]
            file = self.root / 'images' / f'{scene.image_id}.jpg'
            boxes, labels = (
                [scene.boxes[i] for i in known],
                [classes[scene.names[i]] for i in known],
            )
            return ImageRecord(scene.image_id, file, scene.size, boxes, labels, relations)

        graphs = join_images(path, vocabulary, list(map(cut, scenes)))
        logging.getLogger('mmsgg').warning(
            f'{path}: the vocabulary keeps {len(graphs.boxes):,} of '
            f'{sum(len(scene.boxes) for scene in scenes):,} boxes and {len(graphs.relations):,} of '
            f'{sum(len(scene.relations) for scene in scenes):,} relations.'
        )
        return graphs


def _commonest(names: Iterable[str], limit: int | None) -> list[str]:
    counts = Counter(names)
    return sorted(sorted(counts, key=lambda name: (-counts[name], name))[:limit])


def _word(value: Any, what: str) -> str:
    # In an open vocabulary, another kind of space would make another class.
    return ' '.join(as_name(value, what).split())


def _read_scenes(path: Path) -> list[_Scene]:
    if not isinstance(content := read_json(path), dict):
        raise InputError(f'{path} is not a GQA file: an object from image ids to scene graphs.')
    records = ({'id': key, 'scene': scene} for key, scene in content.items())
    scenes = parse_images(path, 'image', records, _parse_scene)
    for image_id, count in Counter(scene.image_id for scene in scenes).most_common(1):
        if count > 1:
            raise InputError(f'{path} lists image {image_id} twice.')
    return scenes


def _parse_scene(record: dict[str, Any]) -> _Scene:
    scene = as_object(record['scene'], 'the entry')
    objects = as_object(scene['objects'], 'objects')
    places = {as_id(key): place for place, key in enumerate(objects)}
    if len(places) < len(objects):
        raise ValueError('two of its objects have the same id')
    parsed = _Scene(str(as_id(record['id'])), as_size(scene['width'], scene['height']), [], [], [])
    for place, (key, fields) in enumerate(objects.items()):
        x, y, w, h = (as_number(as_object(fields, f'object {key}')[name], name) for name in 'xywh')
        parsed.boxes.append((x, y, x + w, y + h))
        parsed.names.append(_word(fields['name'], f'the name of object {key}'))
        for row in as_list(fields.get('relations', []), 'relations'):
            target = places.get(as_id(as_object(row, 'a relation')['object']), -1)
            parsed.relations.append((place, target, _word(row['name'], 'a predicate')))
    return parsed
