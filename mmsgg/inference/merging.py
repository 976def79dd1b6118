"""From all scored pairs to a graph for people: each object is one node, each fact one edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmsgg.evaluation.matching import SAME_IOU, pairwise_iou
from mmsgg.models.open_vocabulary import SAME_BOX
from mmsgg.structures import SceneGraph, Vocabulary
from mmsgg.utils.records import name_key

# Names whose sentence vectors have this cosine may name one object, as "bike" and "bicycle" do.
SYNONYM_COSINE = 0.6
# These are one object too, though their vectors lie far apart.
PEOPLE = (
    'person',
    'people',
    'man',
    'men',
    'woman',
    'lady',
    'guy',
    'boy',
    'girl',
    'child',
    'kid',
    'baby',
    'player',
    'skier',
)
# A vague predicate gives way to an action that has at least this share of its probability.
VAGUE, ACTION_SHARE = ('on', 'has', 'in', 'with', 'at', 'near', 'next to', 'by', 'above'), 0.2
PLACES = (
    *VAGUE,
    'of',
    'over',
    'under',
    'below',
    'beneath',
    'behind',
    'beside',
    'inside',
    'in front of',
    'in the front of',
    'on the left of',
    'on the right of',
    'on the top of',
)
# The object of these has one owner, and so has the subject of the next.
OWNS = ('has', 'wear', 'wears', 'wearing', 'hold', 'holding', 'carry', 'carrying')
OWNED_BY = (
    'of',
    'part of',
    'belonging to',
    'on',
    'in',
    'ride',
    'riding',
    'sit on',
    'sitting on',
    'stand on',
    'standing on',
    'walking on',
    'lying on',
    'parked on',
)


@dataclass(frozen=True)
class Merger:
    """The rules for one vocabulary. The lists of words are English; other names pass unchanged.

    Attributes:
        synonyms: (C, C) mask of the classes that may name one object.
        people: (C,) mask of the classes that are persons.
        vague: (P,) mask, as are the others.
    """

    synonyms: np.ndarray
    people: np.ndarray
    vague: np.ndarray
    actions: np.ndarray
    owns: np.ndarray
    owned_by: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary, class_vectors: np.ndarray) -> Merger:
        """Take the classes' (C, d) sentence vectors, at unit variance."""
        people, names = _among(vocabulary.classes, PEOPLE), vocabulary.predicates
        similar = class_vectors @ class_vectors.T >= SYNONYM_COSINE * class_vectors.shape[1]
        vague, places, owns, owned_by = (
            _among(names, one) for one in (VAGUE, PLACES, OWNS, OWNED_BY)
        )
        return cls(similar | np.outer(people, people), people, vague, ~places, owns, owned_by)

    def distinct(self, objects: SceneGraph) -> np.ndarray:
        """Return the (n,) mask of the detections that repeat no better one."""
        ious, labels = pairwise_iou(objects.boxes), objects.labels
        same = (ious >= SAME_BOX) | ((ious >= SAME_IOU) & self.synonyms[np.ix_(labels, labels)])
        kept = np.zeros(len(labels), bool)
        for row in np.argsort(-objects.scores, kind='stable'):
            kept[row] = not (same[row] & kept).any()
        return kept

    def graph(
        self, objects: SceneGraph, pairs: np.ndarray, probs: np.ndarray, top_k: int, brief: bool
    ) -> SceneGraph:
        """Return ``objects`` with their best triplets, given (m, 2) pairs and (m, P) probabilities.

        Two objects get at most one edge, in either direction.

        Args:
            brief: Say "bus has wheel" for one wheel of a bus only. Persons are all kept.
        """
        scores = probs.max(1, initial=0) * objects.scores[pairs].prod(1)
        triplets: dict[int, tuple[int, int, int]] = {}
        said: set[object] = set()
        for row in np.argsort(-scores, kind='stable').tolist():
            if len(triplets) == top_k or scores[row] <= 0:
                break
            subject, other = pairs[row].tolist()
            if (ends := frozenset((subject, other))) in said:
                continue
            said.add(ends)
            triplet = subject, other, self._predicate(probs[row])
            if said.isdisjoint(claims := self._claims(*triplet, objects.labels, brief)):
                said.update(claims)
                triplets[row] = triplet
        relations = np.array([*triplets.values()], np.int64).reshape(-1, 3)
        return replace(objects, relations=relations, relation_scores=scores[[*triplets]])

    def _predicate(self, probs: np.ndarray) -> int:
        best, action = int(probs.argmax()), int((probs * self.actions).argmax())
        likely = self.actions[action] and probs[action] >= ACTION_SHARE * probs[best]
        return action if self.vague[best] and likely else best

    def _claims(
        self, subject: int, other: int, predicate: int, labels: np.ndarray, brief: bool
    ) -> list[object]:
        """Return what a triplet says that no second one may say."""
        claims: list[object] = []
        if self.owns[predicate] or self.owned_by[predicate]:
            claims.append(('owner of', other if self.owns[predicate] else subject))
        for role, (one, many) in enumerate([(subject, other), (other, subject)]):
            if brief and not self.people[labels[many]]:
                claims.append((role, one, predicate, labels[many]))
        return claims


def _among(names: Sequence[str], words: Sequence[str]) -> np.ndarray:
    keys = set(map(name_key, words))
    return np.array([name_key(name) in keys for name in names], bool)
