"""The stage that makes an open-vocabulary model ready for photos."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.dist import barrier, is_main_process
from mmengine.logging import print_log

from mmsgg.config.keys import check_keys
from mmsgg.datasets import SceneGraphDataset, read_coco
from mmsgg.evaluation.calibration import best_threshold, fit_calibration, triplet_hits
from mmsgg.inference.inferencer import SceneGraphInferencer
from mmsgg.inference.model_file import ModelFile
from mmsgg.models.layers.name_vectors import NameVectors
from mmsgg.models.open_vocabulary import TASKS
from mmsgg.registry import TASK_UTILS
from mmsgg.structures import GraphSet, Statistics, Vocabulary
from mmsgg.utils import InputError

from ..hooks.checkpoints import BEST
from .base import Stage


@TASK_UTILS.register_module()
class PublishStage(Stage):
    """Gives the model its default vocabulary with all text vectors, and calibrates its scores.

    ``cfg.publishing`` has the ``classes`` and the ``predicates``, and as ``photos`` a COCO file
    with images, relative to the dataset's root, on which to calibrate; or None.
    """

    options = ('publishing',)

    def configure(self, cfg: Config) -> None:
        """Refuse a mistyped option."""
        check_keys(cfg.publishing, ('classes', 'predicates', 'photos'), {}, 'publishing.')

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Write the model of ``load_from``, so changed."""
        if is_main_process():
            self._publish(cfg, dataset.root, Path(cfg.work_dir, BEST))
        barrier()

    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Set ``load_from``."""
        return {'load_from': str(folder / BEST)}

    def _publish(self, cfg: Config, root: Path, path: Path) -> None:
        if not cfg.load_from or not (file := ModelFile(cfg.load_from)).is_open:
            raise InputError(f'The stage {cfg.stage} needs a trained open-vocabulary model.')
        own = cfg.publishing
        vocabulary = Vocabulary.of(own.classes, own.predicates).merged()[0]
        model = file.build('predcls', vocabulary)
        for part in model.modules():
            if isinstance(part, NameVectors):
                part()
        model.calibration.zero_()
        saved = replace(
            file.saved,
            vocabulary=vocabulary,
            statistics=Statistics.empty(vocabulary),
            full_statistics=None,
            weights=model.state_dict(),
            info=file.saved.info | {'stage': cfg.stage},
            training=None,
        )
        saved.write(path)
        if own.photos is not None:
            inferencer, photos = SceneGraphInferencer(path), read_coco(root / own.photos)
            rows = [_calibration(inferencer, photos, task) for task in TASKS]
            saved.weights['calibration'] = torch.tensor(rows, dtype=torch.float32)
            saved.write(path)


def _calibration(inferencer: SceneGraphInferencer, photos: GraphSet, task: str) -> list[float]:
    names, samples = photos.vocabulary, list(photos)
    boxes = [sample.graph.boxes for sample in samples]
    labels = [[names.classes[label] for label in sample.graph.labels] for sample in samples]
    records = inferencer(
        [sample.load_image() for sample in samples],
        None if task == 'sgdet' else boxes,
        labels if task == 'predcls' else None,
        classes=names.classes,
        predicates=names.predicates,
    )
    rows = (
        triplet_hits(record, s.graph, names) for record, s in zip(records, samples, strict=True)
    )
    scores, hits = map(np.concatenate, zip(*rows, strict=True))
    if hits.all() or not hits.any():
        raise InputError(
            f'{photos.source} cannot calibrate {task}: it needs right and wrong triplets.'
        )
    slope, offset, probs = fit_calibration(scores, hits)
    threshold = best_threshold(probs, hits, len(photos.relations))
    print_log(f'Calibrated {task} on {len(hits):,} triplets; threshold {threshold:.3f}', 'current')
    return [slope, offset, threshold]
