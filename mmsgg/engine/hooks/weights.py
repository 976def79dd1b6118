"""The weights that a stage starts from, and safetensors files for mmengine's Runner."""

from dataclasses import replace
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import CheckpointLoader
from safetensors.torch import load_file

from mmsgg.config import differences
from mmsgg.io.checkpoint import Checkpoint, is_checkpoint, misfits
from mmsgg.models.detectors import Detector
from mmsgg.models.layers.name_vectors import with_own_names
from mmsgg.registry import HOOKS
from mmsgg.utils import InputError
from mmsgg.utils.hub import is_pretrained

from ..carry_over import carry_over
from ..runners import model_of, saved_config

# These say where the first weights came from, how they train, and which outputs are kept where.
FREE_OPTIONS = ('source', 'cached', 'max_detections', 'test_cfg', *Detector.MODEL_OPTIONS)


@CheckpointLoader.register_scheme(prefixes=r'.*\.safetensors$', force=True)
def load_from_safetensors(filename: str, map_location: Any = None) -> dict[str, Any]:
    """Read a file as the dict that mmengine's ``load_from``, ``resume`` and ``init_cfg`` take."""
    if not is_checkpoint(filename):
        return load_file(filename)
    saved = Checkpoint.read(filename)
    training = dict(saved.training or {})
    if 'schedulers' in training and (schedulers := training.pop('schedulers')):
        training['param_schedulers'] = schedulers
    meta = {'epoch': 0, 'iter': 0} | saved.info
    no_messages: dict[str, Any] = {'log_scalars': {}, 'runtime_info': {}, 'resumed_keys': {}}
    own = dict(state_dict=dict(saved.weights), meta=meta, message_hub=no_messages)
    return training | own | {'mmsgg': saved, 'path': filename}


@HOOKS.register_module()
class WeightsHook(Hook):
    """Loads ``detector_from`` and ``encoder_from``, and refuses a ``load_from`` that does not fit.

    mmengine alone would only log the weights that are missing. For training, weights of other
    classes or predicates are carried over by name.
    """

    priority = 'HIGHEST'

    def before_run(self, runner: Any) -> None:
        """Load the detector and the encoder, unless a whole checkpoint is to follow."""
        model = model_of(runner)
        # An encoder fits only the detector on whose features it was pretrained.
        path = runner.cfg.get('encoder_from') or runner.cfg.get('detector_from')
        if runner._load_from is not None:
            model.needs_weights = False
            if path and is_pretrained(runner._load_from):
                Checkpoint.read(path).load_detector(model, path)
        elif path and model.needs_weights:
            saved = Checkpoint.read(path)
            if saved.vocabulary.classes != model.vocabulary.classes:
                saved = _carried(runner, saved, path, detector_only=True)
            saved.load_detector(model, path)
            model.init_weights(detector_loaded=True)
            if runner.cfg.get('encoder_from'):
                saved.load_encoder(model, path)

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        """Check that the vocabulary and every weight fit, before mmengine loads them."""
        model, config = model_of(runner), saved_config(runner)
        if (saved := checkpoint.get('mmsgg')) is None:  # a file of mmengine's CheckpointHook
            if faults := misfits(model.state_dict(), checkpoint.get('state_dict', checkpoint)):
                raise InputError(f'The weights in {runner._load_from} do not fit:\n{faults}')
            return
        path, testing = checkpoint['path'], runner.cfg.get('train_cfg') is None
        if model.open_vocabulary:
            saved = replace(saved, weights=with_own_names(model, saved.weights, saved.vocabulary))
        elif not saved.vocabulary.has_names_of(model.vocabulary):
            if testing or runner._resume:
                raise InputError(
                    f'{path} was trained with other classes or predicates, or another order of '
                    'them, than those of the dataset.'
                )
            saved = _carried(runner, saved, path)
        # Thresholds belong to a run, and a debiaser's state to its settings: both start afresh.
        skip: tuple[str, ...] = () if runner._resume else ('pseudo_labeller.',)
        if is_pretrained(path) and runner.cfg.get('detector_from'):
            skip += ('detector.',)
        elif _is_unfrozen_now(saved, config):
            skip += ('detector.net.',)
        if not testing and differences(saved.config.get('debiasers'), config.get('debiasers')):
            skip += ('_debiasers.',)
        checkpoint['state_dict'] = saved.weights_for(model, path, skip)
        if saved.seen is not None and model.meta.seen is not None and not testing:
            model.meta = replace(model.meta, seen=model.meta.seen | saved.seen)
        if testing:
            _check_inputs(saved, config, path)
        elif runner._resume:  # the vocabulary has been compared above
            checkpoint['meta']['dataset_meta'] = runner.train_dataloader.dataset.metainfo


def _is_unfrozen_now(saved: Checkpoint, config: dict[str, Any]) -> bool:
    """Tell whether a file only names the frozen backbone that the model has loaded to train."""
    same = not differences(saved.config['detector'], config['detector'], Detector.MODEL_OPTIONS)
    return same and not any(key.startswith('detector.') for key in saved.weights)


def _carried(runner: Any, saved: Checkpoint, path: str, detector_only: bool = False) -> Checkpoint:
    """Return the checkpoint for the vocabulary of the Runner's model, and log what changes."""
    saved, changes = carry_over(saved, model_of(runner), saved_config(runner), detector_only)
    what = 'detector' if detector_only else 'weights'
    runner.logger.info(f'Carrying the {what} of {path} over by name:\n{changes}')
    return saved


def _check_inputs(saved: Checkpoint, config: dict[str, Any], path: str) -> None:
    """Refuse to test weights on other features than they were trained on, even if shapes fit."""
    old, new = (
        {key: c.get(key) for key in ('detector', 'features')} for c in (saved.config, config)
    )
    # The weight made the saved table, so a new one would silently do nothing.
    weights = [(c.get('frequency_bias') or {}).get('weight', 1) for c in (saved.config, config)]
    if 'frequency_bias.table' in saved.weights and saved.info.get('iter'):
        old['frequency_bias.weight'], new['frequency_bias.weight'] = weights
    if changes := differences(old, new, ignore=FREE_OPTIONS):
        raise InputError(f'{path} was trained with other settings: {"; ".join(changes)}.')
