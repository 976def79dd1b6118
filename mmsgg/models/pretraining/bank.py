from typing import NamedTuple

import torch
from torch import Tensor, nn

KEY_RANGE = 2**32


class Objects(NamedTuple):
    """The detector features of n objects, with their labels and the keys of their images."""

    features: Tensor  # (n, width)
    labels: Tensor  # (n,)
    image_keys: Tensor  # (n,) as Batch.keys

    def take(self, rows: Tensor) -> Objects:
        """Return the objects that an index tensor or a mask selects."""
        return Objects(*(part[rows] for part in self))


class FeatureBank(nn.Module):
    """The features of the training images' objects, from which feature swap draws.

    Rows are sorted by label and then by image, so both form ranges.
    """

    features: Tensor
    codes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer('features', torch.empty(0), persistent=False)
        self.register_buffer('codes', torch.empty(0, dtype=torch.long), persistent=False)

    def fill(self, objects: Objects) -> None:
        """Replace the bank's contents by these objects, sorted by label and image."""
        codes, order = (objects.labels * KEY_RANGE + objects.image_keys).sort(stable=True)
        self.codes = codes.to(self.codes.device)
        self.features = objects.features[order].to(self.codes.device)

    def swap(self, objects: Objects) -> Tensor:
        """Return for each object the feature of a random one with its label in another image.

        If the label occurs in no other image, the object keeps its feature.
        """
        first = objects.labels * KEY_RANGE
        own = first + objects.image_keys
        bounds = torch.stack([first, own, own + 1, first + KEY_RANGE])
        start, own_start, own_end, end = torch.searchsorted(self.codes, bounds)
        choices = end - start - (own_end - own_start)
        rows = start + torch.randint_like(choices, 2**62) % choices.clamp(min=1)
        rows = rows + (rows >= own_start) * (own_end - own_start)
        drawn = self.features[rows.clamp(max=len(self.codes) - 1)].to(objects.features.dtype)
        return drawn.where(choices[:, None] > 0, objects.features)

    def draw(self, count: int) -> Objects:
        """Sample ``count`` objects from the bank, uniformly and with replacement."""
        rows = torch.randint(len(self.codes), (count,), device=self.codes.device)
        return Objects(
            self.features[rows], self.codes[rows] // KEY_RANGE, self.codes[rows] % KEY_RANGE
        )
