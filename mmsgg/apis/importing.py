import copy
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.config import build_dataset, model_config
from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.utils import InputError

if TYPE_CHECKING:
    from mmsgg.io.importers import Predictor, Weights

DETECTOR_CONFIG = 'configs/detectors/x101_vg.py'
DECODER = 'relation_head.decoder.'
# A weight with a row for each name and one for background.
NAMED_ROWS = {
    'classes': ['detector.net.roi_head.bbox_head.fc_cls.bias'],
    'predicates': ['relation_head.classify.bias', 'relation_head.classify.1.bias'],
}
# A weight whose columns show the value of an option.
WIDTHS = {
    'hidden_dim': ['relation_head.roles.weight'],
    'joint_dim': ['relation_head.classify.weight', 'relation_head.classify.1.weight'],
}


def import_checkpoint(
    cfg: Config, source: str | Path, out: str | Path, skip_unknown: bool = False
) -> bool:
    """Write a checkpoint of the maskrcnn-benchmark family, or a detector's of mmdet, in our format.

    Those files name no classes. The training split supplies the vocabulary and the statistics,
    and must be the one that the checkpoint was trained on.

    Args:
        skip_unknown: Leave out tensors that belong to no known layer, as the reference code does.
            By default they are refused, since the model may have used them.

    Returns:
        Whether the result has a relation head. It has if the config and the file both do.
    """
    if Path(out).suffix != '.safetensors':
        raise InputError(f'{out} must end in .safetensors, or the other tools cannot read it.')
    if Path(out).exists():
        raise InputError(f'{out} exists already, and is not overwritten.')
    dataset = build_dataset(cfg)
    vocabulary, statistics = dataset.split('train').vocabulary, dataset.statistics

    from mmsgg.engine import DetectorStage
    from mmsgg.io.checkpoint import Checkpoint, misfits
    from mmsgg.io.importers import find_predictor, read_weights

    weights = read_weights(source)
    predictor = find_predictor(weights) if 'relation_head' in cfg.model else None
    if predictor is None:
        DetectorStage().configure(cfg := copy.deepcopy(cfg))
    config = model_config(cfg)
    if predictor is not None:
        _check_head(source, predictor, config['relation_head']['type'])
    what = f'{source} holds {predictor.name}' if predictor else f'{source} holds a detector'
    weights = _converted(what, weights, predictor, skip_unknown)
    _check_vocabulary(what, weights, vocabulary)
    model = MODELS.build(config, default_args=dict(vocabulary=vocabulary, statistics=statistics))
    own = model.state_dict()
    # There, a model carries a classifier of objects in the tasks that never use it too.
    unused = weights.keys() - own.keys()
    kept = {
        key: value
        for key, value in weights.items()
        if not (key in unused and key.startswith((DECODER, 'relation_head.classify_objects.')))
    }
    if faults := misfits(own, kept):
        raise InputError(
            f'{what}, whose weights do not fit the model of this config:\n{faults}\n'
            + _advice(predictor, weights, own)
        )
    _warn_of_other_task(source, weights, decodes=f'{DECODER}start' in own)
    info, seen = {'imported': Path(source).name}, dataset.image_keys(dataset.split('train'))
    Checkpoint(config, vocabulary, statistics, kept, info, seen=seen).write(out)
    return predictor is not None


def _check_head(source: str | Path, predictor: Predictor, head: str) -> None:
    """Refuse another head, which may have the same shapes and still compute something else."""
    if predictor.convert is None:
        raise InputError(
            f'{source} holds {predictor.name}, which cannot be imported; docs/importing.md lists '
            f'what can. To import its detector alone, use the config {DETECTOR_CONFIG}.'
        )
    own: Any = MODELS.get(head) or object
    if MODELS.get(predictor.head) not in own.__mro__:
        raise InputError(
            f'{source} holds {predictor.name}, but this config has a {head}. '
            f'Use the config configs/baselines/{predictor.config}.'
        )


def _converted(
    what: str, weights: Weights, predictor: Predictor | None, skip_unknown: bool
) -> Weights:
    from mmsgg.io.importers import convert

    if predictor is None and not any(key.startswith('backbone.body.') for key in weights):
        return {f'detector.net.{key}': value for key, value in weights.items()}
    try:
        weights, unknown = convert(weights, predictor)
    except KeyError as error:
        raise InputError(f'{what}, but lacks the tensor for {error}.') from None
    except (RuntimeError, IndexError) as error:
        raise InputError(f'{what}, but its tensors do not fit together: {error}') from None
    if unknown:
        listed = f'{len(unknown)} tensors of no known layer, such as {", ".join(unknown[:3])}'
        if not skip_unknown:
            raise InputError(f'{what}, and {listed}. If it never used them, add --skip-unknown.')
        print_log(f'Left out {listed}.', 'current', logging.WARNING)
    return weights


def _check_vocabulary(what: str, weights: Weights, vocabulary: Vocabulary) -> None:
    for kind, keys in NAMED_ROWS.items():
        own = len(getattr(vocabulary, kind))
        for count in (weights[key].numel() - 1 for key in keys if key in weights):
            if count != own:
                raise InputError(
                    f'{what} for {count} {kind}, but the dataset has {own}. Name the dataset that '
                    'it was trained on, with --dataset and --data-root.'
                )


def _advice(predictor: Predictor | None, weights: Weights, own: Weights) -> str:
    """Return a sentence that names the config that fits, and the widths that differ."""
    if predictor is None:
        return f'The Faster R-CNN of the maskrcnn-benchmark family fits {DETECTOR_CONFIG}.'
    widths = [
        f'model.relation_head.{option}={weights[key].size(-1)}'
        for option, keys in WIDTHS.items()
        for key in keys
        if key in weights and key in own and weights[key].shape != own[key].shape
    ]
    advice = f'Use the config configs/baselines/{predictor.config}'
    if widths and 'relation_head.join.weight' in weights:
        return f'{advice}. This file needs {" ".join(widths)}.'
    return f'{advice}, with its own detector.'


def _warn_of_other_task(source: str | Path, weights: Weights, decodes: bool) -> None:
    """Tell the task by the label decoder: its bias starts at 0, and PredCls never trains it."""
    bias = weights.get(f'{DECODER}project.bias')
    if bias is not None and bool(bias.any()) != decodes:
        fault = (
            'was never trained, so it is a model for PredCls. Its object labels will be random'
            if decodes
            else 'was trained, so it is a model for SGCls or SGDet. Here it is left out'
        )
        message = f'The label decoder in {source} {fault}; check --task.'
        print_log(message, 'current', logging.WARNING)
