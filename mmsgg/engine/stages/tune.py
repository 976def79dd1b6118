from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dist import barrier
from prettytable import PrettyTable

from mmsgg.config.keys import check_keys
from mmsgg.datasets import SceneGraphDataset
from mmsgg.evaluation.scorer import Scorer
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.registry import TASK_UTILS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..hooks.checkpoints import BEST, checkpoint_of
from ..hooks.data import data_hook
from ..runners import build_runner, model_of, scan
from .train import TrainStage


@TASK_UTILS.register_module()
class TuneStage(TrainStage):
    """Tries ``cfg.tuning.strengths`` on validation, and saves the best with the earlier weights.

    They go to the buffer ``tuned`` of the model's debiaser. The best is the strongest that keeps
    the share ``tuning.keep`` of the highest recall at ``tuning.k``. Mean recall does not decide: a
    validation split has too few of the rare predicates to measure it.
    """

    options = ('tuning',)

    def configure(self, cfg: Config) -> None:
        check_keys(cfg.tuning, ('strengths', 'k', 'keep'), {}, 'tuning.')

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        strengths, k = sorted(cfg.tuning.strengths), cfg.tuning.k
        cfg.resume, cfg.custom_hooks = False, None
        runner = build_runner(self.compile(cfg))
        model, graphs = model_of(runner), runner.val_dataloader.dataset.graphs
        knobs = [debiaser.tuned for debiaser in model.debiasers if hasattr(debiaser, 'tuned')]
        if len(knobs) != 1 or not cfg.load_from:
            raise InputError(
                f'The stage {cfg.stage} needs trained weights from an earlier stage, and exactly '
                'one debiaser that can be tuned, such as RecallBalance.'
            )
        runner.call_hook('before_run')
        runner.load_or_resume()
        data_hook(runner).bind(runner, runner.val_dataloader)
        scorer = Scorer(graphs.vocabulary, details=False)

        def match(images: np.ndarray, batch: Batch) -> list[list[Any]]:
            batch, truths, rows = model.extract_feat(batch), [graphs[i].graph for i in images], []
            for strength in strengths:
                knobs[0].fill_(strength)
                rows.append(
                    list(map(scorer.match, truths, model.predict_by_batch(batch), strict=True))
                )
            return rows

        table = PrettyTable(['strength', *(f'{name}@{k}' for name in ('R', 'mR', 'F'))], align='r')
        rows = []
        for batches in zip(*scan(runner, 'val', match), strict=True):
            scores = scorer.summarize(record for records in batches for record in records)
            rows.append([scores[name] or 0.0 for name in table.field_names[1:]])
        best = choose([row[0] for row in rows], cfg.tuning.keep)
        knobs[0].fill_(strengths[best])
        table.add_rows([[s, *np.round(row, 2)] for s, row in zip(strengths, rows, strict=True)])
        runner.logger.info(f'Chose the strength {strengths[best]} on validation:\n{table}')
        if runner.rank == 0:
            saved = Checkpoint.read(cfg.load_from, weights=False)
            info = saved.info | {'stage': cfg.stage, 'score': rows[best][2]}
            checkpoint_of(runner, model.state_dict(), info).write(Path(cfg.work_dir, BEST))
        barrier()


def choose(recalls: Sequence[float], keep: float) -> int:
    """Return the position of the last recall that reaches the share ``keep`` of the highest."""
    return max(i for i, recall in enumerate(recalls) if recall >= min(keep, 1) * max(recalls))
