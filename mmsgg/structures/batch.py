"""A flat batch: all objects of all its images in one tensor."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .graph import Sample

Tensors = dict[str, Tensor]
# A box this far past the border, as a share of the image, is taken for a slip of the hand.
OVERSHOOT = 0.02


class Prepared(Tensors):
    """One image as ``Detector.prepare`` returns it."""


class Cached(Tensors):
    """One image's detector outputs, from the cache."""


@dataclass(frozen=True)
class Batch:
    """A batch of B images with n objects in all. Object indices run over the whole batch.

    The objects are the annotated boxes, or in SGDet the detections.

    Attributes:
        counts: Objects per image. They stay on the host, so shapes never need a device read.
        image_sizes: (B, 2) width and height in pixels.
        boxes: (n, 4) x1, y1, x2, y2 in pixels, ordered by image.
        images: (n,) the image of each object.
        features: The detector's outputs, each joined along its first axis.
        labels: (n,) ground-truth classes, or None where the model must not see them. A detection
            that matches no annotated box is background.
        relations: (r, 3) true subject, object and predicate, or None at prediction. In SGDet, a
            predicate may be ``IGNORED``.
        truth: In SGDet training, the batch of the ground-truth boxes.
        inputs: Each image's inputs to a detector that has yet to run.
        keys: (B,) a 32-bit hash of each image's id, to tell images apart.
        crowd: (n,) mask of the annotated boxes that mark a crowd, or None if there are none.
        fields: The annotated boxes' further fields that are tensors, each (n, ...), by name.
    """

    counts: tuple[int, ...]
    image_sizes: Tensor
    boxes: Tensor
    images: Tensor
    features: Tensors
    labels: Tensor | None
    relations: Tensor | None
    truth: Batch | None = None
    inputs: tuple[Tensors, ...] = ()
    keys: Tensor | None = None
    crowd: Tensor | None = None
    fields: Tensors = field(default_factory=dict)

    @classmethod
    def of(cls, samples: Sequence[Sample], features: Sequence[Tensors] = ()) -> Batch:
        """Join the annotations and, if given, each image's detector outputs."""
        graphs = [sample.graph for sample in samples]
        counts = [len(graph.boxes) for graph in graphs]
        starts = np.cumsum([0, *counts[:-1]])
        relations = [g.relations + np.array([s, s, 0]) for g, s in zip(graphs, starts, strict=True)]
        crowd = np.concatenate(
            [np.zeros(len(g.boxes), bool) if g.crowd is None else g.crowd for g in graphs]
        )
        batch = cls(
            counts=tuple(counts),
            image_sizes=torch.tensor([sample.size for sample in samples], dtype=torch.float32),
            boxes=torch.from_numpy(np.concatenate([graph.boxes for graph in graphs])),
            images=_owners(counts),
            features={},
            labels=torch.from_numpy(np.concatenate([graph.labels for graph in graphs])),
            relations=torch.from_numpy(np.concatenate(relations)),
            keys=torch.tensor([zlib.crc32(ascii(sample.image_id).encode()) for sample in samples]),
            crowd=torch.from_numpy(crowd) if crowd.any() else None,
            fields={
                name: torch.cat([graph.fields[name] for graph in graphs])
                for name, value in graphs[0].fields.items()
                if isinstance(value, Tensor)
            },
        )
        return batch.with_outputs(features) if features else batch

    def with_outputs(self, outputs: Sequence[Tensors]) -> Batch:
        """Add each image's detector outputs. If they hold detections, those become the objects."""
        with torch.autocast('cpu', enabled=False):  # it refuses to join float16
            features = {key: torch.cat([one[key] for one in outputs]) for key in outputs[0]}
        given = replace(self, inputs=())
        if (boxes := features.pop('detections', None)) is None:
            return replace(given, features=features)
        counts = tuple(len(one['detections']) for one in outputs)
        images = _owners(counts).to(boxes.device)
        return Batch(
            counts,
            self.image_sizes,
            boxes.detach(),
            images,
            features,
            None,
            None,
            given,
            keys=self.keys,
        )

    def to(self, device: torch.device) -> Batch:
        """Return the batch with all its tensors on ``device``."""
        return Batch(*(_moved(getattr(self, name), device) for name in self.__dataclass_fields__))

    @cached_property
    def unit_boxes(self) -> Tensor:
        """(n, 4) boxes normalised by the image size. An overshoot of up to 2% is clipped."""
        boxes = self.boxes / self.image_sizes[self.images].repeat(1, 2)
        inside = boxes.clamp(0, 1)
        return inside.where((boxes - inside).abs() <= OVERSHOOT, boxes)

    @cached_property
    def inclusive_boxes(self) -> Tensor:
        """(n, 4) unit boxes that end one pixel of the detector's input later, if it reports one.

        That is how the maskrcnn-benchmark family measures: a width is x2 - x1 + 1.
        """
        if 'input_size' not in self.features:
            return self.unit_boxes
        pixel = 1 / self.features['input_size'][self.images]
        return self.unit_boxes + torch.cat([torch.zeros_like(pixel), pixel], dim=1)

    @cached_property
    def starts(self) -> Tensor:
        """(B,) index of the first object of each image."""
        return torch.from_numpy(np.cumsum([0, *self.counts[:-1]])).to(self.boxes.device)

    @cached_property
    def slots(self) -> Tensor:
        """(n,) index of each object within its image."""
        return torch.arange(len(self.boxes), device=self.boxes.device) - self.starts[self.images]

    def pad(self, flat: Tensor, fill: float = 0) -> Tensor:
        """Pad (n, ...) per-object values to (B, N, ...), where N is the largest object count."""
        padded = flat.new_full((len(self.counts), max(self.counts), *flat.shape[1:]), fill)
        return padded.index_put_((self.images, self.slots), flat)


def _owners(counts: Sequence[int]) -> Tensor:
    return torch.from_numpy(np.repeat(np.arange(len(counts)), counts))


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        return value.to(device, non_blocking=True)
    if isinstance(value, dict):
        return {key: _moved(part, device) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(_moved(part, device) for part in value)
    return value.to(device) if isinstance(value, Batch) else value
