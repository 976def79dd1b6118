"""KERN's first network, which labels objects by the classes that occur together."""

from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from scipy.sparse import csr_array
from torch import Tensor, nn

from mmsgg.models.background import with_background
from mmsgg.models.segments import sum_in_group
from mmsgg.registry import HOOKS
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from projects.common import GatedUpdate


class ObjectGraph(nn.Module):
    """Each object has a node for every class, linked to the nodes of the image's other objects.

    Attributes:
        cooccurrence: (C + 1, C + 1). Entry (c, d) is the share of the training images with class
            c that hold another object of class d.
    """

    cooccurrence: Tensor
    from_dataset = ('cooccurrence',)

    def __init__(self, num_classes: int, object_dim: int, node_dim: int, steps: int) -> None:
        super().__init__()
        self.steps, self.counted, nodes = steps, False, with_background(num_classes)
        self.register_buffer('cooccurrence', torch.zeros(nodes, nodes))
        self.start = nn.Linear(object_dim, node_dim)
        self.update = GatedUpdate(2 * node_dim, node_dim)
        self.output = nn.Linear(2 * node_dim, node_dim)
        self.classify = nn.Linear(nodes * node_dim, nodes)

    def count(self, graphs: GraphSet) -> None:
        """Fill ``cooccurrence`` from the training annotations."""
        shape = len(graphs), len(self.cooccurrence)
        boxes = csr_array(
            (np.ones(len(graphs.labels)), (graphs.box_images(), graphs.labels)), shape
        )
        present = boxes.sign()
        together = (present.T @ present).toarray()
        np.fill_diagonal(together, (boxes > 1).sum(0))
        self.cooccurrence.copy_(torch.from_numpy(together / present.sum(0).clip(min=1)[:, None]))
        self.counted = True

    def forward(self, batch: Batch, objects: Tensor) -> Tensor:
        """From (n, object_dim) features to (n, C + 1) logits."""
        if self.training and not self.counted:
            raise InputError(
                'KERN labels objects by the classes that occur together, which nothing has '
                'counted. Set default_hooks.cooccurrence.type=CooccurrenceHook.'
            )
        links = self.cooccurrence
        states = first = self.start(objects)[:, None].expand(-1, len(links), -1)
        for _ in range(self.steps):
            totals = sum_in_group(batch.images, states, len(batch.counts))
            others = totals.index_select(0, batch.images) - states
            states = self.update(torch.cat([links.T @ others, links @ others], dim=2), states)
        return self.classify(self.output(torch.cat([states, first], dim=2)).relu().flatten(1))


@HOOKS.register_module()
class CooccurrenceHook(Hook):
    """Shows the training annotations to each :class:`ObjectGraph` of the model."""

    def before_train(self, runner: Any) -> None:
        """Count the classes that occur together; the checkpoint then holds the result."""
        for module in runner.model.modules():
            if isinstance(module, ObjectGraph):
                module.count(runner.train_dataloader.dataset.graphs)
