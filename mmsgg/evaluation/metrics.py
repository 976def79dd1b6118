"""The scores and the prediction file as metrics for mmengine's Runner.

mmengine gathers results by interleaving the ranks, so each image must add exactly one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmengine.evaluator import BaseMetric

from mmsgg.analysis.errors import diagnose
from mmsgg.analysis.files import analysis_of
from mmsgg.io.predictions import write_predictions
from mmsgg.registry import METRICS
from mmsgg.structures import SceneGraph
from mmsgg.structures.data_sample import graph_of

from . import detection
from .scorer import ScoreOptions, Scorer, Scores


def _graphs(data_sample: Any) -> tuple[SceneGraph, SceneGraph]:
    return graph_of(data_sample, 'gt'), graph_of(data_sample, 'pred')


@METRICS.register_module()
class SceneGraphMetric(ScoreOptions, BaseMetric):
    """R@K, mR@K and the other scene graph scores. Its options are :class:`ScoreOptions`.

    Attributes:
        analyses: Whether to analyse the errors too. A test sets it, and validation does not.
        analysis: Then, after scoring and on the first rank, the content of ``analysis.json``.
    """

    default_prefix = ''

    def __init__(self, **options: Any) -> None:
        ScoreOptions.__init__(self, **options)
        BaseMetric.__init__(self)
        self.options, self.analyses = options, False
        self.analysis: dict[str, Any] | None = None

    @property
    def dataset_meta(self) -> Any:
        """The dataset's metainfo, with its ``vocabulary`` and ``statistics``."""
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Any) -> None:
        """Store the metainfo, and build the scorer from it."""
        self._dataset_meta = meta
        self.scorer = Scorer(meta['vocabulary'], meta['statistics'], **self.options)

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        """Match each image's triplets to the ground truth, and keep only the match record."""
        for sample in data_samples:
            record = self.scorer.match(*(graphs := _graphs(sample)))
            diagnosis = diagnose(*graphs) if record and self.analyses else None
            self.results.append((sample.get('img_id'), record, diagnosis))

    def compute_metrics(self, results: list[Any]) -> Scores:
        """Reduce the match records of all ranks to one flat dict of scores, in percent."""
        if self.analyses:
            self.analysis = analysis_of(self.scorer, results)
        return self.scorer.summarize(record for _, record, _ in results)


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """The ``mAP`` of the detected objects at an IoU of 0.5, by COCO's rules."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        """Match each image's detections to its ground-truth boxes, and keep the matches."""
        self.results.extend(detection.match(*_graphs(sample)) for sample in data_samples)

    def compute_metrics(self, results: list[Any]) -> Scores:
        """Return the ``mAP`` in percent, or None for it if there is no ground-truth box."""
        return detection.summarize(results)


@METRICS.register_module()
class PredictionWriter(BaseMetric):
    """A metric that saves the predictions in the file format that ``tools/evaluate.py`` reads.

    Args:
        given_pairs: Save the scores of the annotated pairs too. They show which pairs those are.
    """

    default_prefix = ''

    def __init__(self, out_file: str, given_pairs: bool = False) -> None:
        super().__init__()
        self.out_file, self.given_pairs = out_file, given_pairs

    def process(self, data_batch: Any, data_samples: Sequence[Any]) -> None:
        """Keep each image's id and predicted graph."""
        for sample in data_samples:
            graph = graph_of(sample, 'pred')
            graph = graph if self.given_pairs else replace(graph, given_pairs=None)
            self.results.append((sample['img_id'], graph))

    def compute_metrics(self, results: list[Any]) -> Scores:
        """Write the predictions of all ranks to ``out_file``, and return no scores."""
        meta: Any = self.dataset_meta
        write_predictions(self.out_file, results, meta['vocabulary'], meta['renumbered'])
        return {}
