"""Training a config: all its stages, and then the test."""

import copy
from pathlib import Path

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import build_dataset, is_scored, stage_config
from mmsgg.datasets import SPLITS, SceneGraphDataset
from mmsgg.datasets.unlabelled import unlabelled_images
from mmsgg.evaluation.scorer import Scores
from mmsgg.utils import InputError, read_json

from .scoring import log_split, score_model


def run_training(cfg: Config) -> Scores:
    """Run every stage, then test the last one's best weights.

    Writes ``model.safetensors`` and ``metrics.json`` in ``cfg.work_dir``, and returns the scores.
    """
    cfg = copy.deepcopy(cfg)
    scored, dataset = is_scored(cfg), build_dataset(cfg)
    if resumes_splits_by_position(cfg):
        dataset = dataset.divided_by_position()
    # The annotations come first, so that a fault in them stops the command at once.
    for split in SPLITS if scored else ('train',):
        log_split(split, dataset.split(split))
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
    scores = score_model(last, model_file, dataset) if scored else {}
    if is_main_process():
        print_log(f'Scores, curves and graphs: {write_report(Path(cfg.work_dir))}', 'current')
    return scores


def resumes_splits_by_position(cfg: Config) -> bool:
    """Tell whether ``cfg`` resumes a run that held images out by position, as format 1 did."""
    named = isinstance(cfg.resume, str)
    path = Path(Path(cfg.resume).resolve().parent.parent if named else cfg.work_dir, 'run.json')
    return bool(cfg.resume) and path.exists() and read_json(path).get('splits') != 'by_name'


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
