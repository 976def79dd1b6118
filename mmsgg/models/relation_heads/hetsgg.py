"""Yoon et al., "Unbiased Heterogeneous Scene Graph Generation with Relation-aware Message Passing
Neural Network" (AAAI 2023): the variant HetSGG++, which ST-SGG runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.utils import InputError

from ..features import Features
from ..layers.messages import TypedMessageStep
from ..spec import HeadSpec
from .bgnn import BGNNHead

# The first line of each is the paper's list for Visual Genome, which has none of the other words.
COMMON_NAMES = {
    'human': """
        boy child girl guy kid lady man men people person player skier woman
        adult baby children driver female human male pedestrian rider surfer women worker""",
    'animal': """
        animal bear bird cat cow dog elephant giraffe horse sheep zebra
        bull butterfly camel cattle chicken deer dolphin duck fish fox frog goat goose hamster
        insect kitten lion monkey owl parrot pig puppy rabbit snake squirrel tiger turtle whale""",
}


def class_types(classes: Sequence[str], types: Mapping[str, Sequence[str]] | None) -> Tensor:
    """Return (C,) the type of each class. The classes that no type lists form one more."""
    names = [name.strip().casefold() for name in classes]
    if types is None:
        types = {kind: set(words.split()) & set(names) for kind, words in COMMON_NAMES.items()}  # type: ignore[misc]
    owners: dict[str, int] = {}
    for number, (kind, members) in enumerate(types.items()):
        for member in members:
            name = member.strip().casefold()
            if name not in names or owners.setdefault(name, number) != number:
                fault = 'has another type too' if name in names else 'is no class of the dataset'
                raise InputError(f'entity_types.{kind} lists {member!r}, which {fault}.')
    return torch.tensor([owners.get(name, len(types)) for name in names])


@MODELS.register_module()
class HetSGGHead(BGNNHead):
    """BGNN whose messages depend on the types of the two objects.

    An object has the type whose classes are most probable on average.

    Args:
        entity_types: The class names of each type; the other classes form one more. By default,
            humans and animals are recognised by their English names.
        num_bases: Each type's matrix is a mixture of so many shared ones.
    """

    membership: Tensor
    #: Not carried over from a checkpoint with another vocabulary.
    from_dataset = ('membership',)

    def __init__(
        self,
        spec: HeadSpec,
        neck: dict[str, Any] | None = None,
        entity_types: Mapping[str, Sequence[str]] | None = None,
        num_bases: int = 8,
        hidden_dim: int = 512,
        position_dim: int = 128,
        position_momentum: float = 0.05,
        context_dropout: float = 0.0,
        rounds: int = 3,
        steps: int = 3,
    ) -> None:
        widths = hidden_dim, position_dim
        super().__init__(spec, neck, *widths, position_momentum, context_dropout, rounds, steps=0)
        self.num_types = len(COMMON_NAMES if entity_types is None else entity_types) + 1
        members = F.one_hot(class_types(spec.vocabulary.classes, entity_types), self.num_types)
        self.register_buffer('membership', members / members.sum(0).clamp(min=1))
        self.steps = nn.ModuleList(
            TypedMessageStep(hidden_dim, self.num_types, num_bases) for _ in range(steps)
        )

    def arrange(self, features: Features, pairs: Tensor) -> tuple[Tensor, list[int]]:
        """Return the (m,) order that sorts the pairs by type, and the number of each type."""
        types = (features.class_probs[:, :-1, None] * self.membership).sum(1).argmax(1)
        pair_types = types[pairs[:, 0]] * self.num_types + types[pairs[:, 1]]
        groups = pair_types.bincount(minlength=self.num_types**2).tolist()
        return pair_types.argsort(stable=True), groups
