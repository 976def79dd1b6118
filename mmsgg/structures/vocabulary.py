from dataclasses import dataclass

from mmsgg.utils.records import Id


@dataclass(frozen=True)
class Vocabulary:
    """The names behind 0-based labels, and the ids that the dataset's files use for them.

    Background is not part of it.
    """

    classes: tuple[str, ...]
    predicates: tuple[str, ...]
    class_ids: tuple[Id, ...]
    predicate_ids: tuple[Id, ...]

    def has_names_of(self, other: Vocabulary) -> bool:
        return (self.classes, self.predicates) == (other.classes, other.predicates)
