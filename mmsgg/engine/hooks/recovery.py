from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from prettytable import PrettyTable

from mmsgg.evaluation.recovery import recovery
from mmsgg.models.debiasers.relabeller import rows_of
from mmsgg.registry import HOOKS
from mmsgg.structures.batch import Batch
from mmsgg.utils import write_json

from ..runners import model_of, scan

RECOVERY = 'recovery.json'


@HOOKS.register_module()
class RecoveryHook(Hook):
    """Under ``hidden_share``, scores the pseudo-labels at the end of each stage that gives them.

    They come from one more pass over the training images, with the last weights and thresholds.
    """

    def after_train(self, runner: Any) -> None:
        model, train = model_of(runner), runner.train_dataloader.dataset
        if model.pseudo_labeller is None or (hidden := train.source.hidden) is None:
            return

        def propose(images: np.ndarray, batch: Batch) -> np.ndarray:
            given = model.propose(batch).cpu().numpy()
            return np.column_stack([rows_of(hidden.box_offsets, images)[given[:, :2]], given[:, 2]])

        given = np.concatenate(scan(runner, 'train', propose))
        seen = np.isin(hidden.relation_images(), train.indices)
        result = recovery(hidden.all_relations()[seen], given, model.vocabulary.predicates)
        if runner.rank == 0:
            write_json(path := Path(runner.work_dir, RECOVERY), result)
            runner.logger.info(f'Hidden relations that came back, in {path}:\n{_table(result)}')


def _table(result: dict[str, Any]) -> PrettyTable:
    rows = sorted(result['predicates'].items(), key=lambda item: -item[1]['hidden'])
    table = PrettyTable(['predicate', *rows[0][1]], align='r', float_format='.1', none_format='-')
    for name, row in [('(all)', result['all']), *rows]:
        table.add_row([name, *(row[column] for column in table.field_names[1:])])
    return table
