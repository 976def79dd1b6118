import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmsgg.utils.records import Id, name_key

# The row that some converters put first, for the label "nothing".
BACKGROUND = re.compile(r'_+(background|bg|no_?relation)_+', re.IGNORECASE)


@dataclass(frozen=True)
class Vocabulary:
    """The names behind 0-based labels, and the ids that the dataset's files use for them.

    Background is not part of it.

    Attributes:
        class_aliases: Further ids of the file, each with its label: those of merged names, and
            those of background rows, whose label is -1. Model files do not keep them.
        predicate_aliases: The same for predicates.
        class_sources: If several datasets are joined, the number of the one that has each class.
        predicate_sources: The same for predicates.
    """

    classes: tuple[str, ...]
    predicates: tuple[str, ...]
    class_ids: tuple[Id, ...]
    predicate_ids: tuple[Id, ...]
    class_aliases: tuple[tuple[Id, int], ...] = field(default=(), repr=False, compare=False)
    predicate_aliases: tuple[tuple[Id, int], ...] = field(default=(), repr=False, compare=False)
    class_sources: tuple[int, ...] = field(default=(), repr=False, compare=False)
    predicate_sources: tuple[int, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of(cls, classes: Sequence[str], predicates: Sequence[str]) -> Vocabulary:
        """Return a vocabulary of these names, with ids from 1."""
        class_ids, ids = (tuple(range(1, len(names) + 1)) for names in (classes, predicates))
        return cls(tuple(classes), tuple(predicates), class_ids, ids)

    def has_names_of(self, other: Vocabulary) -> bool:
        """Tell whether both have the same names in the same order, whatever their ids."""
        return (self.classes, self.predicates) == (other.classes, other.predicates)

    def merged(self) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
        """Merge names that differ only in case, spacing or underscores, and drop background.

        The first spelling of each name is kept.

        Returns:
            The new vocabulary, and the new label of each old class and of each old predicate,
            which is -1 for background.
        """
        classes, class_ids, class_aliases, of_classes = _merge(self.classes, self.class_ids)
        predicates, ids, aliases, of_predicates = _merge(self.predicates, self.predicate_ids)
        merged = Vocabulary(classes, predicates, class_ids, ids, class_aliases, aliases)
        return merged, of_classes, of_predicates


def find_names(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Return the index of each name in ``among``, or -1 if it is missing.

    An exact match is preferred; otherwise case, spacing and underscores are ignored.
    """
    backwards = list(enumerate(among))[::-1]
    exact = {name: label for label, name in backwards}
    twins = {} if exact.keys() >= set(names) else {name_key(n): label for label, n in backwards}
    labels = [exact[name] if name in exact else twins.get(name_key(name), -1) for name in names]
    return np.array(labels, dtype=np.int64)


def _merge(
    names: Sequence[str], ids: Sequence[Id]
) -> tuple[tuple[str, ...], tuple[Id, ...], tuple[tuple[Id, int], ...], np.ndarray]:
    labels: dict[str, int] = {}
    kept: list[tuple[str, Id]] = []
    aliases, mapping = [], []
    for name, id_ in zip(names, ids, strict=True):
        label = -1 if BACKGROUND.fullmatch(name) else labels.setdefault(name_key(name), len(labels))
        if label == len(kept):
            kept.append((name, id_))
        else:
            aliases.append((id_, label))
        mapping.append(label)
    kept_names, kept_ids = tuple(zip(*kept, strict=True)) or ((), ())
    return kept_names, kept_ids, tuple(aliases), np.array(mapping, dtype=np.int64)
