"""A flat batch: all objects of all its images in one tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .graph import Sample


@dataclass(frozen=True)
class Batch:
    """B images with n objects in all. Indices of objects count through the whole batch.

    Attributes:
        counts: Objects per image. They stay on the host, so shapes never need a device read.
        image_sizes: (B, 2) width and height in pixels.
        boxes: (n, 4) x1, y1, x2, y2 in pixels, ordered by image.
        images: (n,) the image of each object.
        features: The detector's outputs, each joined along its first axis.
        labels: (n,) true classes, or None where the model must not see them.
        relations: (r, 3) true subject, object and predicate, or None at prediction.
    """

    counts: tuple[int, ...]
    image_sizes: Tensor
    boxes: Tensor
    images: Tensor
    features: dict[str, Tensor]
    labels: Tensor | None
    relations: Tensor | None

    @classmethod
    def of(cls, samples: Sequence[Sample], features: Sequence[dict[str, Tensor]]) -> 'Batch':
        graphs = [sample.graph for sample in samples]
        counts = [len(graph.boxes) for graph in graphs]
        starts = np.cumsum([0, *counts[:-1]])
        relations = [g.relations + np.array([s, s, 0]) for g, s in zip(graphs, starts, strict=True)]
        return cls(
            counts=tuple(counts),
            image_sizes=torch.tensor([sample.size for sample in samples], dtype=torch.float32),
            boxes=torch.from_numpy(np.concatenate([graph.boxes for graph in graphs])),
            images=torch.from_numpy(np.repeat(np.arange(len(graphs)), counts)),
            features={key: torch.cat([one[key] for one in features]) for key in features[0]},
            labels=torch.from_numpy(np.concatenate([graph.labels for graph in graphs])),
            relations=torch.from_numpy(np.concatenate(relations)),
        )

    def to(self, device: torch.device) -> 'Batch':
        moved = {
            field.name: value.to(device, non_blocking=True)
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), Tensor)
        }
        features = {
            key: value.to(device, non_blocking=True) for key, value in self.features.items()
        }
        return replace(self, features=features, **moved)  # type: ignore[arg-type]

    @cached_property
    def unit_boxes(self) -> Tensor:
        """(n, 4) boxes as shares of their image's width and height."""
        return self.boxes / self.image_sizes[self.images].repeat(1, 2)

    @cached_property
    def starts(self) -> Tensor:
        """(B,) index of the first object of each image."""
        return torch.from_numpy(np.cumsum([0, *self.counts[:-1]])).to(self.boxes.device)
