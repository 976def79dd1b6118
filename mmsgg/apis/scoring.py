"""Testing a saved model, as it was saved, on images that it has not seen."""

import copy
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.logging import print_log

from mmsgg.analysis.files import ANALYSIS
from mmsgg.config import as_list, build_dataset, differences, model_config
from mmsgg.config.keys import MODEL_PLACES
from mmsgg.config.loading import complete
from mmsgg.config.parts import dataset_source
from mmsgg.datasets import SceneGraphDataset
from mmsgg.datasets.sources import shared_source
from mmsgg.evaluation import format_scores
from mmsgg.evaluation.scorer import Scores
from mmsgg.io.predictions import check_replaceable
from mmsgg.io.scores import as_plain, read_info, write_scores
from mmsgg.registry import HOOKS
from mmsgg.structures import GraphSet
from mmsgg.utils import InputError, read_json, set_aside, write_json
from mmsgg.utils.files import file_digest
from mmsgg.utils.hub import PRETRAINED, PRETRAINED_NAME

SPLIT_NAMES = {'test': 'Test', 'val': 'Validation'}
TRAINING_KEYS = (
    'train_dataloader',
    'train_cfg',
    'optim_wrapper',
    'param_scheduler',
    'val_dataloader',
    'val_cfg',
    'val_evaluator',
)


def run_test(
    cfg: Config, checkpoint: str | Path, out: str | None = None, split: str = 'test'
) -> Scores:
    """Score a checkpoint on one split, and write ``metrics.json`` in ``cfg.work_dir``.

    The model is built as it was saved. It changes only by the options that ``load_config`` was
    given, and by debiasers that the config adds. If the work dir holds a run, the scores go to a
    folder of their own in its ``tests``.

    Args:
        out: Where to write the predictions, as JSON.
        split: 'test' or 'val'.
    """
    check_split(split)
    cfg, checkpoint = complete(cfg), PRETRAINED if checkpoint == PRETRAINED_NAME else checkpoint
    if out is not None:
        if Path(out).suffix != '.json':
            raise InputError(f'Predictions are written as JSON: {out} must end in .json.')
        check_replaceable(Path(out))
    # The annotations come first, so that a fault in them stops the command at once.
    dataset = build_dataset(cfg)
    graphs = dataset.test_images(None) if split == 'test' else dataset.split(split)

    from mmsgg.config.checks import check_defaults
    from mmsgg.engine.stages import is_scored, open_stage
    from mmsgg.engine.work_dir import PROGRESS
    from mmsgg.io.checkpoint import Checkpoint
    from mmsgg.io.safe_config import trusted_pipeline

    if not is_scored(cfg):
        raise InputError('This config only pretrains an encoder, so it has nothing to test.')
    cfg = open_stage(cfg, list(cfg.stages)[-1])[1]
    check_defaults(cfg, [model_config(cfg)])
    _adopt(cfg, (saved := Checkpoint.read(checkpoint, weights=False)).config, str(checkpoint))
    if cfg.get('test_pipeline') is None:
        cfg.test_pipeline = trusted_pipeline(saved.info.get('test_pipeline', []), str(checkpoint))
    if Path(cfg.work_dir, PROGRESS).exists():
        what = [file_digest(checkpoint), model_config(cfg), graphs.digest(), cfg.test_evaluator]
        what += cfg.test_pipeline
        code = hashlib.sha256(json.dumps(as_plain(what)).encode()).hexdigest()[:8]
        model = Path(checkpoint).absolute()
        name = (
            f'{model.parent.name}_{model.stem}_{cfg.model.task}{"_val" * (split == "val")}_{code}'
        )
        cfg.work_dir = str(Path(cfg.work_dir, 'tests', name))
    return score_model(cfg, checkpoint, dataset, out, split)


def score_model(
    cfg: Config,
    checkpoint: str | Path,
    dataset: SceneGraphDataset,
    out: str | None = None,
    split: str = 'test',
) -> Scores:
    """Test with one stage's config, and write the scores and their analysis to its work dir."""
    from mmengine.hooks import EarlyStoppingHook, EMAHook

    from mmsgg.config.checks import check_compiled
    from mmsgg.engine.distributed import start_process_group
    from mmsgg.engine.runners import build_runner, saved_config
    from mmsgg.engine.stages.compiling import compile_stage, is_kind
    from mmsgg.engine.work_dir import METRICS, SCORE_FILES
    from mmsgg.evaluation.metrics import SceneGraphMetric

    cfg.update(dict.fromkeys(TRAINING_KEYS), load_from=str(checkpoint), resume=False)
    cfg.merge_from_dict({'test_dataloader.dataset.split': split})
    metrics = as_list(cfg.to_dict()['test_evaluator'])
    if cfg.model.task == 'sgdet' and all(one['type'] != 'DetectionMetric' for one in metrics):
        metrics.append(dict(type='DetectionMetric'))
    vrd = any(one.get('vrd') for one in metrics)
    writer = dict(type='PredictionWriter', out_file=out, given_pairs=vrd)
    cfg.test_evaluator = metrics + [writer] * bool(out)
    # The logger would print every predicate's recall on one line.
    cfg.default_hooks.logger = None
    # These need a train loop, and the file holds the averaged weights already.
    training = EarlyStoppingHook, EMAHook
    cfg.custom_hooks = [h for h in cfg.get('custom_hooks') or () if not is_kind(HOOKS, h, training)]
    check_compiled(compiled := compile_stage(cfg))
    start_process_group(cfg)
    with shared_source(dataset_source(cfg), dataset):
        runner = build_runner(compiled)
        graphs = runner.test_dataloader.dataset.graphs
        built = runner.test_evaluator.metrics
        if analyser := next((one for one in built if isinstance(one, SceneGraphMetric)), None):
            analyser.analyses = True
        scores = as_plain(runner.test())
    if runner.rank == 0:
        info = {
            'model': str(checkpoint),
            'model_sha256': file_digest(checkpoint),
            'task': cfg.model.task,
            'split': split,
            'source': graphs.source,
            'images': len(graphs),
            'annotations': graphs.digest(),
            'metrics': metrics,
            'model_config': saved_config(runner),
        }
        path = Path(cfg.work_dir, METRICS)
        if path.exists() and (
            read_json(path) != scores
            or read_info(path).get('model_sha256', info['model_sha256']) != info['model_sha256']
        ):
            runner.logger.info(f'Moved the earlier scores to {set_aside(path.parent, SCORE_FILES)}')
        if analyser and analyser.analysis:
            write_json(path.with_name(ANALYSIS), analyser.analysis, indent=None)
        write_scores(path, scores, info)
        headlines = {k: v for k, v in scores.items() if '/' not in k and isinstance(v, float)}
        runner.visualizer.add_scalars({f'{split}/{name}': v for name, v in headlines.items()})
        runner.visualizer.close()
        runner.logger.info(
            f'{SPLIT_NAMES[split]} scores of {checkpoint} ({cfg.model.task}) on {len(graphs):,} '
            f'images of {graphs.source}:\n{format_scores(scores)}\n'
            f'All scores, with recall by predicate: {path}'
        )
    return scores


def check_split(split: str) -> None:
    """Refuse a split on which no model is scored."""
    if split not in SPLIT_NAMES:
        raise InputError(f"The split to score is {split!r}, but must be 'test' or 'val'.")


def log_split(name: str, graphs: GraphSet) -> None:
    """Log the size and the source of a split."""
    related = np.count_nonzero(np.diff(graphs.relation_offsets))
    print_log(
        f'{name}: {len(graphs):,} images ({related:,} with relations), '
        f'{len(graphs.boxes):,} boxes, {len(graphs.relations):,} relations',
        'current',
    )


def _adopt(cfg: Config, saved: dict[str, Any], path: str) -> None:
    """Replace the config's model by the ``saved`` one, with the changes that were asked for."""
    from mmsgg.io.safe_config import trusted

    own = model_config(cfg)
    if ('relation_head' in own) != ('relation_head' in saved):
        return  # loading the weights says what the file is for
    # The file's config is a stranger's input, unless the user's own says the same.
    model = {
        key: trusted({key: part}, path).get(key)
        if differences(own.get(key), part)
        else own.get(key)
        for key, part in copy.deepcopy(saved).items()
        if key != 'type'
    } | {'type': trusted({'type': saved['type']}, path)['type']}
    kinds = {part['type'] for part in (model.get('debiasers') or {}).values() if part}
    for name, part in (own.get('debiasers') or {}).items():
        if part and 'type' in part and part['type'] not in kinds:
            model['debiasers'] = {**(model.get('debiasers') or {}), name: part}
    for option in cfg.get('given_options', ()):
        first, *rest = option.split('.')[2 * option.startswith('stages.') :] or ['']
        if first in MODEL_PLACES and (place := [*MODEL_PLACES[first], *rest]):
            _copy_option(own, model, place)
    if changes := differences(model, own, ignore=('pseudo_labeller', 'relation_loss')):
        print_log(
            f'{path} is tested as it was saved, and not as the config has it: '
            + '; '.join(change.replace(' and is now ', ', not ') for change in changes[:5]),
            'current',
        )
    cfg.model = model
    # One at a time, because `update` would merge the presets' options into the saved parts.
    for key in MODEL_PLACES.keys() - {'model'}:
        cfg[key] = model.get(key) if MODEL_PLACES[key] == (key,) else {}


def _copy_option(source: dict[str, Any], target: dict[str, Any], place: list[str]) -> None:
    key, *rest = place
    if key not in source:
        return
    if rest and isinstance(source[key], dict) and isinstance(target.get(key), dict):
        _copy_option(source[key], target[key], rest)
    else:
        target[key] = source[key]
