"""The scores and the prediction file as metrics for mmengine's Runner.

mmengine gathers results by interleaving the ranks, so each image must add exactly one.
"""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric

from mmsgg.registry import METRICS
from mmsgg.structures import SceneGraph

from . import detection
from .predictions import write_predictions
from .scorer import Scorer, Scores


@METRICS.register_module()
class SceneGraphMetric(BaseMetric):
    """Takes the options of :class:`Scorer`."""

    default_prefix = ''

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = options

    @property
    def dataset_meta(self) -> Any:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Any) -> None:
        self._dataset_meta = meta
        self.scorer = Scorer(meta['vocabulary'], meta['statistics'], **self.options)

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        truths: list[SceneGraph] = [sample.graph for sample in data_batch['samples']]
        self.results.extend(map(self.scorer.match, truths, data_samples, strict=True))

    def compute_metrics(self, results: list[Any]) -> Scores:
        return self.scorer.summarize(results)


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """The ``mAP`` of the objects."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        truths: list[SceneGraph] = [sample.graph for sample in data_batch['samples']]
        self.results.extend(map(detection.match, truths, data_samples, strict=True))

    def compute_metrics(self, results: list[Any]) -> Scores:
        return detection.summarize(results)


@METRICS.register_module()
class PredictionWriter(BaseMetric):
    """Writes the file that ``tools/evaluate.py`` reads."""

    default_prefix = ''

    def __init__(self, out_file: str) -> None:
        super().__init__()
        self.out_file = out_file

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        image_ids = [sample.image_id for sample in data_batch['samples']]
        self.results.extend(zip(image_ids, data_samples, strict=True))

    def compute_metrics(self, results: list[Any]) -> Scores:
        meta: Any = self.dataset_meta
        write_predictions(self.out_file, results, meta['vocabulary'], meta['renumbered'])
        return {}
