"""Everything that is wrong or odd in a dataset, by record."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.utils.errors import collecting

from .base import SceneGraphDataset
from .image_checks import image_faults
from .splits import SPLITS


@dataclass
class Findings:
    """The result of a check.

    Attributes:
        splits: What could be read, without the faulty records.
        errors: Faults that stop a run.
        notes: By kind, the records that a run accepts, but that may not be meant so.
    """

    splits: dict[str, GraphSet] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)


def check_dataset(dataset: SceneGraphDataset, read_images: bool = True) -> Findings:
    """Read all splits, going on past faults. ``read_images`` decodes every image file too."""
    dataset.trains_on_repeats = True  # so that they are listed
    found = Findings()
    for name in SPLITS:
        with collecting(found.errors):
            found.splits[name] = dataset.split(name)
    train = found.splits.get('train')
    for name, graphs in found.splits.items():
        if name != 'test' and not len(graphs.related_images()):
            found.errors.append(f'{graphs.source} has no relations, but {name} needs some.')
        if train is not None:
            with collecting(found.errors):
                graphs.relabelled(train.vocabulary, 'the training split')
        for kind, images, details in _oddities(graphs):
            places = zip(graphs.image_ids[images], details, strict=True)
            if lines := [f'{name}, image {image}{detail}' for image, detail in places]:
                found.notes.setdefault(kind, []).extend(lines)
    for name in filter(found.splits.__contains__, dataset.stored() if read_images else ()):
        found.errors += image_faults(dataset.checked(name), dataset.cache_dir)
    # A file that holds several splits is read for each.
    found.errors = list(dict.fromkeys(found.errors))
    return found


def _oddities(graphs: GraphSet) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Yield each kind, with the image of every case and what to say about it."""
    boxes, owners, vocabulary = graphs.boxes, graphs.box_images(), graphs.vocabulary
    sizes = graphs.sizes[owners]
    beyond = ((boxes[:, :2] < -1) | (boxes[:, 2:] > sizes + 1)).any(1) & sizes.all(1)
    flat = (boxes[:, 2:] <= boxes[:, :2]).any(1)
    for kind, mask in (('boxes past the border', beyond), ('boxes without area', flat)):
        cases = zip(graphs.labels[mask], boxes[mask].astype(float).round(1).tolist(), strict=True)
        yield (
            kind,
            owners[mask],
            [f': {vocabulary.classes[c]!r} with corners {box}' for c, box in cases],
        )

    rows = graphs.all_relations()
    repeated = np.ones(len(rows), dtype=bool)
    repeated[np.unique(rows, axis=0, return_index=True)[1]] = False
    looped = rows[:, 0] == rows[:, 1]
    for kind, mask in (('repeated triplets', repeated), ('relations of a box with itself', looped)):
        names = [vocabulary.classes[label] for label in graphs.labels[rows[mask, :2]].flat]
        triplets = zip(names[::2], rows[mask, 2], names[1::2], strict=True)
        yield (
            kind,
            owners[rows[mask, 0]],
            [f': {s!r} {vocabulary.predicates[p]!r} {o!r}' for s, p, o in triplets],
        )

    unrelated = np.flatnonzero(np.diff(graphs.relation_offsets) == 0)
    yield 'images without relations', unrelated, [''] * len(unrelated)
