"""Training a config: all its stages, and then the test."""

from pathlib import Path
from typing import TYPE_CHECKING

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import build_dataset, stage_config
from mmsgg.config.loading import complete
from mmsgg.datasets import SPLITS, SceneGraphDataset
from mmsgg.evaluation.scorer import Scores
from mmsgg.io.scores import scores_folder
from mmsgg.utils import InputError

from .scoring import check_split, log_split, score_model

if TYPE_CHECKING:
    from mmsgg.engine.stages.store import StageStore


def run_training(cfg: Config, split: str = 'test', store: StageStore | None = None) -> Scores:
    """Run every stage, then test the last one's best weights.

    Writes ``model.safetensors`` and ``metrics.json`` in ``cfg.work_dir``, and returns the scores.

    Args:
        split: With 'val', the model is scored on validation instead, into ``val_scores/``.
        store: Finished stages to share with other runs. Several ranks do not use it.
    """
    check_split(split)
    cfg = complete(cfg)
    # The annotations come first, so that a fault in them stops the command at once.
    (dataset := build_dataset(cfg)).checked('train')

    from mmengine.dist import barrier, get_world_size, is_main_process

    from mmsgg.engine.distributed import start_process_group
    from mmsgg.engine.hooks.checkpoints import BEST
    from mmsgg.engine.settings import run_settings
    from mmsgg.engine.stages import check_stages, is_scored, run_stages
    from mmsgg.engine.work_dir import MODEL, WorkDir, continue_as_begun, locked
    from mmsgg.io.checkpoint import Checkpoint
    from mmsgg.papers.files import check_word_vectors
    from mmsgg.visualization.report import write_report

    continue_as_begun(cfg)
    check_stages(cfg)
    check_word_vectors(cfg)
    dataset = dataset.divided_by_position() if cfg.get('splits_by_position') else dataset
    _check_splits(cfg, dataset, scored := is_scored(cfg))
    _check_self_training(cfg)
    start_process_group(cfg)
    settings = run_settings(cfg, dataset, scored)
    with locked(cfg.work_dir):
        store = store if get_world_size() == 1 else None
        last = run_stages(cfg, dataset, WorkDir(cfg, settings), store)
        weights = last.load_from if 'relation_head' in last.model else Path(last.work_dir, BEST)
        last.work_dir = str(scores_folder(cfg.work_dir, split))
        model_file = Path(cfg.work_dir, MODEL)
        if is_main_process():
            Checkpoint.read(weights).write(model_file)
        barrier()
        if not scored:
            print_log(f'Use the result with --cfg-options encoder_from={model_file}', 'current')
        scores = score_model(last, model_file, dataset, split=split) if scored else {}
        if is_main_process():
            print_log(f'Scores, curves and graphs: {write_report(Path(cfg.work_dir))}', 'current')
    return scores


def _check_splits(cfg: Config, dataset: SceneGraphDataset, scored: bool) -> None:
    for split in SPLITS if scored else ('train',):
        log_split(split, dataset.split(split))
    for split in ('train', 'val') if scored else ():
        graphs = dataset.split(split)
        what, some = 'relations', graphs.related_images()
        if 'relation_head' not in cfg.model:
            what, some = 'boxes', graphs.boxes
        if not len(some):
            raise InputError(f'{graphs.source} has no {what}, but the {split} split needs some.')


def _check_self_training(cfg: Config) -> None:
    """Refuse now what would fail, or do nothing, only after the first stage."""
    given = [key for key in ('unlabelled', 'hidden_share') if cfg.get(key)]
    if given and not any(stage_config(cfg, s).model.get('pseudo_labeller') for s in cfg.stages):
        raise InputError(
            f'{given[0]} needs a config that self-trains, such as lite_self_train_vg.py.'
        )
    if 'hidden_share' in given and cfg.model.task == 'sgdet':
        raise InputError('hidden_share compares pairs of given boxes: use PredCls or SGCls.')
