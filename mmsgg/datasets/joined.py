"""Several datasets as one, each with its own vocabulary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmsgg.registry import DATASETS
from mmsgg.structures import GraphSet, Vocabulary
from mmsgg.structures.graph_set import BOX_FIELDS, IMAGE_FIELDS
from mmsgg.utils import InputError

from .base import SceneGraphDataset
from .sources import build_source


@DATASETS.register_module()
class JoinedDataset(SceneGraphDataset):
    """Joins the splits of several datasets. Their names stay apart, even equal ones.

    The vocabulary records the dataset of each name, so that an open-vocabulary head lets only the
    predicates of one dataset compete, and no dataset teaches that another's synonym is wrong.

    Args:
        datasets: The config of each, by any name. Its ``data_root`` is relative to this one's.
        repeats: How often the training images of a dataset count, by its name; by default once.
    """

    published = True  # each part has checked and divided its own images

    def __init__(
        self,
        datasets: dict[str, dict[str, Any] | None],
        repeats: dict[str, int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.parts, self.repeats = dict[str, SceneGraphDataset](), repeats or {}
        for name in self.repeats.keys() - datasets.keys():
            raise InputError(f'dataset.repeats names {name}, which is not in dataset.datasets.')
        for name, config in datasets.items():
            if config is not None:
                own = dict(config, cache_dir=str(self.cache_dir))
                own['data_root'] = str(self.root / own.get('data_root', name))
                self.parts[name] = build_source(own)
        if not self.parts:
            raise InputError('JoinedDataset needs at least one entry in dataset.datasets.')

    def checked(self, split: str) -> GraphSet:
        """Return the joined split; the parts have checked their own files."""
        if split not in self._files:
            self._files[split] = self.read(split)
        return self._files[split]

    def read(self, split: str) -> GraphSet:
        """Join one split of all parts. An image's id begins with the name of its dataset."""
        owns = [part.split('train').vocabulary for part in self.parts.values()]
        vocabulary, sets, classes, predicates = _joined_names(owns), [], 0, 0
        for (name, part), own in zip(self.parts.items(), owns, strict=True):
            graphs = part.split(split).relabelled(own, f'the training split of {name}')
            graphs = graphs.with_labels(
                vocabulary,
                classes + np.arange(len(own.classes)),
                predicates + np.arange(len(own.predicates)),
            )
            graphs = replace(graphs, image_ids=np.strings.add(f'{name}/', graphs.image_ids))
            sets += [graphs] * (self.repeats.get(name, 1) if split == 'train' else 1)
            classes, predicates = classes + len(own.classes), predicates + len(own.predicates)
        return _joined_images(sets, f'the {split} splits of {", ".join(self.parts)}')


def _joined_names(owns: Sequence[Vocabulary]) -> Vocabulary:
    classes, predicates = (
        [(name, source) for source, own in enumerate(owns) for name in getattr(own, kind)]
        for kind in ('classes', 'predicates')
    )
    (class_names, class_sources), (names, sources) = (
        zip(*rows, strict=True) for rows in (classes, predicates)
    )
    return replace(
        Vocabulary.of(class_names, names), class_sources=class_sources, predicate_sources=sources
    )


def _joined_images(sets: Sequence[GraphSet], source: str) -> GraphSet:
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(graphs, name) for graphs in sets])
        for name in (*IMAGE_FIELDS, *BOX_FIELDS, 'relations')
    }
    for name in ('box_offsets', 'relation_offsets'):
        counts = np.concatenate([np.diff(getattr(graphs, name)) for graphs in sets])
        fields[name] = np.append(0, counts.cumsum())
    return replace(sets[0], source=source, **fields)
