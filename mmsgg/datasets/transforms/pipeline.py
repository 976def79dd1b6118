"""Running transforms on mmdet's ``results`` dict, and keeping the relations in step with them."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from PIL import Image

from mmsgg.registry import TRANSFORMS
from mmsgg.structures import Sample, SceneGraph, Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError

Results = dict[str, Any]
# How often the transforms are drawn again before an image is given as it is.
ATTEMPTS = 10
BOX_KEYS = ('gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags')


class TrackedLabels(np.ndarray):
    """The classes of the boxes, which remember which boxes they are when they are indexed.

    Every transform of mmdet that removes boxes indexes ``gt_bboxes_labels``.
    """

    rows: np.ndarray | None = None

    @classmethod
    def of(cls, labels: np.ndarray, rows: np.ndarray) -> Self:
        """Return ``labels``, which belong to the boxes ``rows`` of the original annotations."""
        tracked = np.array(labels).view(cls)
        tracked.rows = rows
        return tracked

    def __getitem__(self, index: Any) -> Any:
        picked = super().__getitem__(index)
        if isinstance(picked, TrackedLabels) and picked.ndim == 1 and self.rows is not None:
            picked.rows = self.rows[index]
        return picked


def keep_boxes(results: Results, keep: np.ndarray) -> None:
    """Keep the boxes that an (n,) mask picks. The pipeline removes the others' relations."""
    results.update({key: results[key][keep] for key in BOX_KEYS})


class Pipeline:
    """A list of transforms, mmdet's and mmcv's among them.

    A transform takes and returns a dict with ``img`` ((H, W, 3) BGR bytes, or None if the model
    reads no pixels), ``img_shape``, ``gt_bboxes``, ``gt_bboxes_labels`` and ``gt_ignore_flags``,
    and with ``img_id`` and ``img_path``. It may return None to have the image drawn again. Two more
    entries count the boxes as the annotations do, whatever has been removed since:
    ``gt_relations`` (r, 3), and ``gt_fields``, to which it may add a tensor with a row per box.

    After a transform that sets ``flip``, left and right are swapped in predicates and classes. An
    image with a name that has no mirrored twin in the vocabulary is not flipped.

    Args:
        training: If not, the transforms may only resize and recolour the image.
        mirrored_words: The words that a flip swaps; by default ``{'left': 'right'}``.
    """

    def __init__(
        self,
        transforms: Sequence[Any],
        vocabulary: Vocabulary,
        training: bool = True,
        mirrored_words: dict[str, str] | None = None,
    ) -> None:
        self.transforms = [one if callable(one) else TRANSFORMS.build(one) for one in transforms]
        self.training, words = training, mirrored_words or {'left': 'right'}
        self.mirrored_classes = _mirrored(vocabulary.classes, words)
        self.mirrored_predicates = _mirrored(vocabulary.predicates, words)

    def __call__(
        self, sample: Sample, image: Image.Image | None, seed: int | None = None
    ) -> tuple[Sample, Image.Image | None]:
        """Transform an image's annotations and its RGB pixels. One seed gives one result."""
        if seed is not None:  # mmdet's transforms draw from these
            np.random.seed(seed)
            random.seed(seed)
        for _ in range(ATTEMPTS if self.training else 1):
            if (results := self._run(sample, image)) is None:
                continue
            new = _sample_of(results, sample)
            if not self.training:
                _check_whole(sample, new)
            # An image that has lost all its relations would be trained as background.
            if len(new.graph.relations) or not len(sample.graph.relations):
                pixels = results['img']
                if pixels is not None and pixels.dtype != np.uint8:
                    pixels = pixels.clip(0, 255).round().astype(np.uint8)
                return new, None if pixels is None else Image.fromarray(pixels[..., ::-1])
        return sample, image

    def _run(self, sample: Sample, image: Image.Image | None) -> Results | None:
        graph, rows = sample.graph, np.arange(len(sample.graph.boxes))
        results: Any = {
            'img_id': sample.image_id,
            'img_path': sample.path,
            'img': None if image is None else np.ascontiguousarray(np.asarray(image)[..., ::-1]),
            **dict.fromkeys(('img_shape', 'ori_shape'), sample.size[::-1]),
            'gt_bboxes': graph.boxes.copy(),
            'gt_bboxes_labels': TrackedLabels.of(graph.labels, rows),
            'gt_ignore_flags': np.zeros(len(rows), bool) if graph.crowd is None else graph.crowd,
            'gt_relations': graph.relations.copy(),
            'gt_fields': dict(graph.fields),
        }
        for transform in self.transforms:
            name = type(transform).__name__
            if image is None and type(transform).__module__.startswith(('mmdet.', 'mmcv.')):
                raise InputError(f'The transform {name} needs pixels, but the model reads none.')
            if (results := transform(results)) is None:
                return None
            labels = results['gt_bboxes_labels']
            if getattr(labels, 'rows', None) is not None:
                rows = labels.rows
            if not len(rows) == len(labels) == len(results['gt_bboxes']):
                raise InputError(
                    f'The transform {name} changes the number of boxes, but does not tell which it '
                    'keeps, so their relations would be wrong. It must use keep_boxes().'
                )
            if results.pop('flip', False):
                if (direction := results.get('flip_direction', 'horizontal')) != 'horizontal':
                    raise InputError(f'A {direction} flip would make "on" and "above" wrong.')
                labels = self.mirrored_classes[np.asarray(labels)]
                relations = results['gt_relations']
                relations[:, 2] = self.mirrored_predicates[relations[:, 2]]
                if (labels < 0).any() or (relations[:, 2] < 0).any():
                    return None
            results['gt_bboxes_labels'] = TrackedLabels.of(labels, rows)
        return results


def _mirrored(names: Sequence[str], words: dict[str, str]) -> np.ndarray:
    """Return the label of each name's mirror image: its own, its twin's, or -1 without a twin."""
    swaps = {a.casefold(): b for pair in words.items() for a, b in (pair, pair[::-1])}
    pattern = re.compile(
        rf'(?<![^\W_])({"|".join(map(re.escape, swaps))})(?![^\W_])', re.IGNORECASE
    )
    return find_names(
        [pattern.sub(lambda m: swaps[m[0].casefold()], name) for name in names], names
    )


def _sample_of(results: Results, original: Sample) -> Sample:
    labels, relations = results['gt_bboxes_labels'], results['gt_relations']
    places = np.full(len(original.graph.boxes), -1)
    places[labels.rows] = np.arange(len(labels))
    relations = np.column_stack([places[relations[:, :2]], relations[:, 2]])
    relations = relations[(relations >= 0).all(1)]
    boxes = getattr(results['gt_bboxes'], 'tensor', results['gt_bboxes'])  # mmdet's box types
    graph = SceneGraph(
        np.asarray(boxes, np.float32),
        np.array(labels, np.int64),
        relations,
        original.graph.scores[labels.rows],
        np.ones(len(relations)),
        np.asarray(results['gt_ignore_flags'], bool),
        {name: values[labels.rows] for name, values in results['gt_fields'].items()},
    )
    height, width = (results['img_shape'] if results['img'] is None else results['img'].shape)[:2]
    return replace(original, size=(int(width), int(height)), graph=graph)


def _check_whole(old: Sample, new: Sample) -> None:
    before, after = (np.clip(one.graph.boxes / (one.size * 2), 0, 1) for one in (old, new))
    if before.shape != after.shape or not np.allclose(before, after, atol=0.01):
        raise InputError(
            f'test_pipeline moves or removes boxes of image {old.image_id}, so its predictions '
            'could not be scored. It may only resize and recolour the image.'
        )
