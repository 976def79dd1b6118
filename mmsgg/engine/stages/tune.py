from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dist import barrier
from prettytable import PrettyTable

from mmsgg.datasets import SceneGraphDataset
from mmsgg.evaluation.scorer import Scorer
from mmsgg.registry import TASK_UTILS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError

from ..checkpoint import Checkpoint
from ..hooks.checkpoints import BEST
from ..runner import SceneGraphRunner
from .train import TrainStage


@TASK_UTILS.register_module()
class TuneStage(TrainStage):
    """Tries ``cfg.tuning.strengths`` on validation, and saves the best with the earlier weights.

    They go to the buffer ``tuned`` of the model's debiaser. The best is the strongest that keeps
    the share ``tuning.keep`` of the highest recall at ``tuning.k``. Mean recall does not decide: a
    validation split has too few of the rare predicates to measure it.
    """

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        strengths, k = sorted(cfg.tuning.strengths), cfg.tuning.k
        cfg.resume = False
        runner = SceneGraphRunner.from_cfg(cfg, dataset)
        model, graphs = runner.graph_model, runner.images['val'].graphs
        knobs = [debiaser.tuned for debiaser in model.debiasers if hasattr(debiaser, 'tuned')]
        if len(knobs) != 1 or not cfg.load_from:
            raise InputError(
                f'The stage {cfg.stage} needs trained weights from an earlier stage, and exactly '
                'one debiaser that can be tuned, such as RecallBalance.'
            )
        scorer = Scorer(graphs.vocabulary, details=False)

        def match(images: np.ndarray, batch: Batch) -> list[list[Any]]:
            batch, truths, rows = model.detect(batch), [graphs[i].graph for i in images], []
            for strength in strengths:
                knobs[0].fill_(strength)
                rows.append(list(map(scorer.match, truths, model.predict(batch), strict=True)))
            return rows

        table = PrettyTable(['strength', *(f'{name}@{k}' for name in ('R', 'mR', 'F'))], align='r')
        rows = []
        for batches in zip(*runner.scan('val', match), strict=True):
            scores = scorer.summarize(record for records in batches for record in records)
            rows.append([scores[name] or 0.0 for name in table.field_names[1:]])
        best = choose([row[0] for row in rows], cfg.tuning.keep)
        knobs[0].fill_(strengths[best])
        table.add_rows([[s, *np.round(row, 2)] for s, row in zip(strengths, rows, strict=True)])
        runner.logger.info(f'Chose the strength {strengths[best]} on validation:\n{table}')
        if runner.rank == 0:
            saved = Checkpoint.read(cfg.load_from)
            info = saved.info | {'stage': cfg.stage, 'score': rows[best][2]}
            runner.checkpoint(info).write(Path(cfg.work_dir, BEST))
        barrier()


def choose(recalls: Sequence[float], keep: float) -> int:
    """Return the position of the last recall that reaches the share ``keep`` of the highest."""
    return max(i for i, recall in enumerate(recalls) if recall >= min(keep, 1) * max(recalls))
