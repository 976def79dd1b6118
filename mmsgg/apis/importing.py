import copy
from pathlib import Path

from mmengine import Config

from mmsgg.config import build_dataset, model_config
from mmsgg.registry import MODELS
from mmsgg.utils import InputError


def import_checkpoint(cfg: Config, source: str | Path, out: str | Path) -> bool:
    """Write a checkpoint of maskrcnn-benchmark, or a detector's of mmdet, in our format.

    Those files name no classes. The training split supplies the vocabulary and the statistics,
    and must be the one that the checkpoint was trained on.

    Returns:
        Whether the result has a relation head. It has if the config and the file both do.
    """
    if Path(out).exists():
        raise InputError(f'{out} exists already, and is not overwritten.')
    dataset = build_dataset(cfg)
    vocabulary, statistics = dataset.split('train').vocabulary, dataset.statistics

    from mmsgg.engine import DetectorStage
    from mmsgg.io.checkpoint import Checkpoint, misfits
    from mmsgg.io.importers import convert, read_weights

    weights = read_weights(source)
    if any(key.startswith('backbone.body.') for key in weights):
        weights = convert(weights)
    else:
        weights = {f'detector.net.{key}': value for key, value in weights.items()}
    has_head = 'relation_head' in cfg.model and any(key.startswith('features.') for key in weights)
    if not has_head:
        DetectorStage().configure(cfg := copy.deepcopy(cfg))
        weights = {key: value for key, value in weights.items() if key.startswith('detector.')}
    elif cfg.model.task == 'predcls':
        # There, a PredCls model carries a label decoder that it never uses.
        weights = {key: value for key, value in weights.items() if '.decoder.' not in key}
    config = model_config(cfg)
    model = MODELS.build(config, default_args=dict(vocabulary=vocabulary, statistics=statistics))
    if faults := misfits(model.state_dict(), weights):
        raise InputError(
            f'The weights in {source} do not fit the model of this config and dataset:\n{faults}\n'
            'docs/detectors.md says which config goes with which file.'
        )
    info, seen = {'imported': Path(source).name}, dataset.image_keys(dataset.split('train'))
    Checkpoint(config, vocabulary, statistics, weights, info, seen=seen).write(out)
    return has_head
