from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dist import barrier
from prettytable import PrettyTable

from mmsgg.config.keys import check_keys
from mmsgg.datasets import SceneGraphDataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.io.relations import write_relations
from mmsgg.models.builder import accepts
from mmsgg.registry import TASK_UTILS
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Batch

from ..hooks.checkpoints import BEST
from ..runners import model_of, scan
from .train import TrainStage

RELATIONS = 'relations.json'


@TASK_UTILS.register_module()
class RelabelStage(TrainStage):
    """Trains a plain PredCls teacher, by which ``cfg.relabeller`` changes the training relations.

    Later stages get those relations, and not the teacher. Validation and test labels stay.
    ``cfg.teacher`` may give the teacher ``debiasers``, and another score to ``watch``.
    """

    options = ('relabeller', 'teacher')

    def configure(self, cfg: Config) -> None:
        check_keys(teacher := cfg.get('teacher', {}), ('debiasers', 'watch'), {}, 'teacher.')
        cfg.get('debiasing', {}).pop('debiasers', None)
        cfg.model.task, cfg.model.debiasers = 'predcls', teacher.get('debiasers')
        cfg.default_hooks.checkpoint.watch = teacher.get('watch', 'R@100')
        # Starting weights are for the config's own task; only frozen parts fit any teacher.
        if cfg.load_from:
            pretrained = accepts(cfg.model.relation_head, 'encoder_dim')
            cfg['encoder_from' if pretrained else 'detector_from'] = cfg.load_from
            cfg.load_from = None

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Relabel the training split, and write ``relations.json``."""
        relabeller = TASK_UTILS.build(
            cfg.relabeller, default_args=dict(statistics=dataset.statistics)
        )
        runner, best = self.train(cfg), Path(cfg.work_dir, BEST)
        Checkpoint.read(best).load_into(model := model_of(runner), best)
        graphs, keep = (
            runner.train_dataloader.dataset.graphs,
            getattr(relabeller, 'reads_features', False),
        )

        def observe(images: np.ndarray, batch: Batch) -> Any:
            seen = model.infer(batch, keep=keep)
            pairs, values = seen.pairs.cpu(), (seen.features if keep else seen.logits).cpu()
            annotations = Batch.of([graphs[image] for image in images])
            return relabeller.observe(graphs, images, annotations, pairs, values.float())

        opinions = scan(runner, 'train', observe)
        if runner.rank == 0:
            relations = relabeller.relabel(graphs, opinions)
            write_relations(Path(cfg.work_dir, RELATIONS), dataset.split('train'), relations)
            runner.logger.info(f'Training relations by predicate:\n{_changes(graphs, relations)}')
        barrier()

    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Set ``train_relations``."""
        return {'train_relations': str(folder / RELATIONS)}


def _changes(graphs: GraphSet, relations: np.ndarray) -> PrettyTable:
    before, after = graphs.predicate_counts(), graphs.with_relations(relations).predicate_counts()
    table = PrettyTable(['predicate', 'before', 'after'], align='r')
    names = graphs.vocabulary.predicates
    table.add_rows([[names[p], before[p], after[p]] for p in np.argsort(-before, kind='stable')])
    return table
