from typing import Any

import torch
from mmengine.hooks import Hook
from prettytable import PrettyTable

from mmsgg.models.background import best_foreground
from mmsgg.registry import HOOKS
from mmsgg.structures.batch import Batch

from ..runners import model_of, scan


@HOOKS.register_module()
class CATMHook(Hook):
    """Updates the pseudo-labeller's thresholds after every optimiser step, and logs them by class.

    It also shows the validation images to a policy that asks for them. At each validation,
    ``threshold/<predicate>`` and ``pseudo_labels/<predicate>`` go to the visualizer's backends. A
    model without a pseudo-labeller is left alone.
    """

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        model = model_of(runner)
        if (labeller := model.pseudo_labeller) is None or not labeller.policy.calibrates_at(
            runner.iter
        ):
            return

        def guess(_: Any, batch: Batch) -> list[torch.Tensor]:
            batch, pairs, logits, *_ = model.infer(batch, for_training=True)
            return [part.cpu() for part in best_foreground(logits[labeller.eligible(batch, pairs)])]

        labeller.policy.calibrate(*map(torch.cat, zip(*scan(runner, 'val', guess), strict=True)))

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if (
            labeller := model_of(runner).pseudo_labeller
        ) is not None and runner.optim_wrapper.should_update():
            labeller.step()

    def before_val(self, runner: Any) -> None:
        if runner._train_loop is not None and (rows := _rows(runner)):
            scalars = {f'threshold/{name}': threshold for name, _, threshold, _ in rows}
            scalars |= {f'pseudo_labels/{name}': given for name, _, _, given in rows}
            runner.visualizer.add_scalars(scalars, step=runner.iter)
            given = [row[3] for row in rows if row[3]]
            runner.logger.info(f'{sum(given):,} pseudo-labels so far, of {len(given)} predicates')

    def after_train(self, runner: Any) -> None:
        if rows := _rows(runner):
            table = PrettyTable(['predicate', 'annotated', 'threshold', 'pseudo-labels'], align='r')
            table.add_rows([[name, n, f'{value:.4f}', given] for name, n, value, given in rows])
            runner.logger.info(f'Self-training by predicate:\n{table}')


def _rows(runner: Any) -> list[tuple[str, int, float, int]]:
    """Return name, training count, threshold and pseudo-label count, the commonest first."""
    model = model_of(runner)
    if (labeller := model.pseudo_labeller) is None:
        return []
    columns = (model.statistics.predicate_counts, labeller.policy.thresholds, labeller.counts)
    rows = zip(model.vocabulary.predicates, *(column.tolist() for column in columns), strict=True)
    return sorted(rows, key=lambda row: -row[1])
