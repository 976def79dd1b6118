from typing import Any

import numpy as np
from mmengine.visualization import Visualizer
from PIL.Image import Image

from mmsgg.evaluation.matching import best_triplets
from mmsgg.registry import VISUALIZERS
from mmsgg.structures import SceneGraph, Vocabulary


@VISUALIZERS.register_module()
class SceneGraphVisualizer(Visualizer):
    """mmengine's visualizer, with :meth:`draw_graph`.

    Args:
        max_triplets: Draw at most this many pairs, each with its best predicate.
        min_share: Leave out those that score under this share of the best one.
    """

    def __init__(
        self,
        name: str = 'visualizer',
        max_triplets: int = 9,
        min_share: float = 0.05,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, **kwargs)
        self.max_triplets, self.min_share = max_triplets, min_share

    def draw_graph(
        self,
        image: Image | None,
        size: tuple[int, int],
        graph: SceneGraph,
        vocabulary: Vocabulary,
        detected: bool = False,
    ) -> np.ndarray:
        """Return an (H, W, 3) RGB picture of a prediction; see ``drawing.draw_graph``.

        Args:
            detected: The boxes are a detector's, so some triplets may be repeats to leave out.
        """
        from .drawing import draw_graph

        threshold = self.min_share * graph.relation_scores.max(initial=0)
        return draw_graph(
            image, size, best_triplets(graph, self.max_triplets, threshold, detected), vocabulary
        )
