"""Training and testing a config."""

import copy
from pathlib import Path

import numpy as np
from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import as_list, build_dataset, is_scored, stage_config
from mmsgg.datasets import SPLITS, SceneGraphDataset
from mmsgg.datasets.unlabelled import unlabelled_images
from mmsgg.evaluation import format_scores
from mmsgg.evaluation.predictions import check_replaceable
from mmsgg.evaluation.scorer import Scores
from mmsgg.utils import InputError, read_json, set_aside, write_json

TRAINING_KEYS = (
    'train_dataloader',
    'train_cfg',
    'optim_wrapper',
    'param_scheduler',
    'val_dataloader',
    'val_cfg',
    'val_evaluator',
)


def run_training(cfg: Config) -> Scores:
    """Run every stage, then test the last one's best weights.

    Writes ``model.safetensors`` and ``metrics.json`` in ``cfg.work_dir``, and returns the scores.
    """
    cfg = copy.deepcopy(cfg)
    scored = is_scored(cfg)
    dataset = _read_dataset(cfg, SPLITS if scored else ('train',))
    for split in ('train', 'val') if scored else ():
        graphs = dataset.split(split)
        what, some = 'relations', graphs.related_images()
        if 'relation_head' not in cfg.model:
            what, some = 'boxes', graphs.boxes
        if not len(some):
            raise InputError(f'{graphs.source} has no {what}, but the {split} split needs some.')
    _check_self_training(cfg, dataset)

    from mmengine.dist import barrier, is_main_process

    from mmsgg.engine import run_stages
    from mmsgg.engine.checkpoint import Checkpoint
    from mmsgg.engine.distributed import start_process_group
    from mmsgg.engine.hooks.checkpoints import BEST
    from mmsgg.engine.work_dir import MODEL, WorkDir
    from mmsgg.visualization.report import write_report

    start_process_group(cfg)
    last = run_stages(cfg, dataset, WorkDir(cfg, dataset))
    weights = last.load_from if 'relation_head' in last.model else Path(last.work_dir, BEST)
    last.work_dir, model_file = cfg.work_dir, Path(cfg.work_dir, MODEL)
    if is_main_process():
        Checkpoint.read(weights).write(model_file)
    barrier()
    if not scored:
        print_log(f'Use the result with --cfg-options encoder_from={model_file}', 'current')
    scores = _test(last, model_file, dataset) if scored else {}
    if is_main_process():
        print_log(f'Scores, curves and graphs: {write_report(Path(cfg.work_dir))}', 'current')
    return scores


def run_test(cfg: Config, checkpoint: str | Path, out: str | None = None) -> Scores:
    """Score a checkpoint on the test split, and write ``metrics.json`` in ``cfg.work_dir``.

    Args:
        out: Where to write the predictions, as JSON.
    """
    if not is_scored(cfg):
        raise InputError('This config only pretrains an encoder, so it has nothing to test.')
    if out is not None:
        _check_out(Path(out))
    dataset = _read_dataset(cfg, ('test',))

    from mmsgg.engine.stages import open_stage

    cfg = open_stage(cfg, list(cfg.stages)[-1])[1]
    if out is not None:
        writer = dict(type='PredictionWriter', out_file=out)
        cfg.test_evaluator = [*as_list(cfg.test_evaluator), writer]
    return _test(cfg, checkpoint, dataset)


def _check_self_training(cfg: Config, dataset: SceneGraphDataset) -> None:
    """Refuse now what would fail, or do nothing, only after the first stage."""
    given = [key for key in ('unlabelled', 'hidden_share') if cfg.get(key)]
    if given and not any(stage_config(cfg, s).model.get('pseudo_labeller') for s in cfg.stages):
        raise InputError(
            f'{given[0]} needs a config that self-trains, such as lite_self_train_vg.py.'
        )
    if 'hidden_share' in given and cfg.model.task == 'sgdet':
        raise InputError('hidden_share compares pairs of given boxes: use PredCls or SGCls.')
    if 'unlabelled' in given:
        unlabelled_images(cfg.unlabelled, dataset, cfg.model.task == 'sgdet')


def _check_out(path: Path) -> None:
    if path.suffix != '.json':
        raise InputError(f'Predictions are written as JSON: {path} must end in .json.')
    check_replaceable(path)


def _read_dataset(cfg: Config, splits: tuple[str, ...]) -> SceneGraphDataset:
    """Read the annotations first, so that a fault in them stops the command at once."""
    dataset = build_dataset(cfg)
    for split in splits:
        graphs = dataset.split(split)
        related = np.count_nonzero(np.diff(graphs.relation_offsets))
        print_log(
            f'{split}: {len(graphs):,} images ({related:,} with relations), '
            f'{len(graphs.boxes):,} boxes, {len(graphs.relations):,} relations',
            'current',
        )
    return dataset


def _test(cfg: Config, checkpoint: str | Path, dataset: SceneGraphDataset) -> Scores:
    from mmsgg.engine import SceneGraphRunner
    from mmsgg.engine.work_dir import METRICS

    cfg.update(dict.fromkeys(TRAINING_KEYS), load_from=str(checkpoint), resume=False)
    metrics = as_list(cfg.test_evaluator)
    if cfg.model.task == 'sgdet' and all(one['type'] != 'DetectionMetric' for one in metrics):
        cfg.test_evaluator = [*metrics, dict(type='DetectionMetric')]
    # The logger would print every predicate's recall on one line.
    cfg.default_hooks.logger = None
    runner = SceneGraphRunner.from_cfg(cfg, dataset)
    scores = runner.test()
    if runner.rank == 0:
        path = Path(cfg.work_dir, METRICS)
        if path.exists() and read_json(path) != scores:
            runner.logger.info(f'Moved the earlier scores to {set_aside(path.parent, [METRICS])}')
        write_json(path, scores)
        runner.logger.info(
            f'Test scores of {checkpoint} ({cfg.model.task}) on {dataset.split("test").source}:\n'
            f'{format_scores(scores)}\nAll scores, with recall by predicate: {path}'
        )
    return scores
