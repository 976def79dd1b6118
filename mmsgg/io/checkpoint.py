"""The one format of checkpoints and of model.safetensors. Reading it never executes code."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from mmsgg.structures import ImageKeys, Statistics, Vocabulary
from mmsgg.utils import InputError, atomic_path

FORMAT_VERSION = 2
VOCABULARY_FIELDS = ('classes', 'predicates', 'class_ids', 'predicate_ids')
# In a pretraining stage's file, and in a whole model's.
ENCODER_PLACES = ('pretrainer.network.encoder.', 'relation_head.encoder.')


@dataclass(frozen=True)
class Checkpoint:
    """A model, whole: its config, vocabulary and statistics build it, and its weights fill it.

    Attributes:
        config: The ``model`` section of the config, with all its parts.
        info: Where it comes from, as JSON values: ``stage``, ``iter``, ``seed`` and ``score``;
            and the ``test_pipeline``, if it has one.
        training: The state of optimiser, schedulers and hooks, if the run can resume from here.
        seen: The annotated images that it, or a model that it started from, was trained or
            validated on. Format 1 does not record them.
        full_statistics: Of all training relations, if the run saw only a share of them.
    """

    config: dict[str, Any]
    vocabulary: Vocabulary
    statistics: Statistics
    weights: dict[str, Tensor]
    info: dict[str, Any]
    training: dict[str, Any] | None = None
    seen: ImageKeys | None = None
    full_statistics: Statistics | None = None

    def write(self, path: str | Path) -> None:
        """Save as one safetensors file. An interruption leaves any earlier file whole."""
        tensors = {f'model.{key}': value.cpu().contiguous() for key, value in self.weights.items()}
        for name in ('statistics', 'seen', 'full_statistics'):
            for key, array in getattr(getattr(self, name), '__dict__', {}).items():
                tensors[f'{name}.{key}'] = torch.tensor(array).contiguous()
        if self.training is not None:
            torch.save(self.training, buffer := io.BytesIO())
            tensors['training'] = torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)
        header = {
            'format_version': FORMAT_VERSION,
            'config': self.config,
            'vocabulary': {name: getattr(self.vocabulary, name) for name in VOCABULARY_FIELDS},
            'info': self.info,
        }
        try:
            with atomic_path(path) as partial:
                save_file(tensors, partial, metadata={'mmsgg': json.dumps(header)})
        except SafetensorError as error:
            raise InputError(f'Could not write {path}: {error}') from None

    @classmethod
    def read(cls, path: str | Path, weights: bool = True) -> Checkpoint:
        """Read a file of any format so far; without ``weights``, all but those and ``training``."""
        if not Path(path).is_file():
            raise InputError(f'The checkpoint {path} is not a file.')
        try:
            with safe_open(path, 'pt') as file:
                header = json.loads((file.metadata() or {})['mmsgg'])
                keys = [
                    k
                    for k in list(file.keys())
                    if weights or not k.startswith(('model.', 'training'))
                ]
                tensors = {key: file.get_tensor(key) for key in keys}
        except SafetensorError, KeyError, ValueError:
            raise InputError(
                f'{path} is not a whole mmsgg checkpoint, such as the model.safetensors of a run. '
                'Pickled files (.pth) are refused, because loading one can execute code.'
            ) from None
        try:
            if (version := header['format_version']) > FORMAT_VERSION:
                raise InputError(f'{path} has format {version} and needs a newer mmsgg.')
            return cls._parse(header, tensors)
        except InputError:
            raise
        except Exception as error:  # torch's reader raises many kinds on damaged bytes
            raise InputError(f'{path} is damaged: {str(error)[:100]!r}.') from None

    @classmethod
    def _parse(cls, header: dict[str, Any], tensors: dict[str, Tensor]) -> Checkpoint:
        training = None
        if 'training' in tensors:
            blob = io.BytesIO(tensors['training'].numpy().tobytes())
            training = torch.load(blob, map_location='cpu', weights_only=True)
        if not isinstance(header['config']['detector']['type'], str):
            raise ValueError('it names no detector')
        names = [header['vocabulary'][field] for field in VOCABULARY_FIELDS]
        if not all(isinstance(name, str | int) for own in names for name in own):
            raise ValueError('its vocabulary holds something other than names and ids')
        parts: dict[str, dict[str, Any]] = {}
        for key, tensor in tensors.items():
            part, _, name = key.partition('.')
            parts.setdefault(part, {})[name] = tensor if part == 'model' else tensor.numpy()
        if header['format_version'] == 1:  # its overlaps are a dense (C, C) table
            dense = parts['statistics']['overlaps']
            rows = np.column_stack([*dense.nonzero(), dense[dense != 0]])
            parts['statistics'] |= {'overlaps': rows, 'num_classes': len(dense)}
        statistics = {
            name: Statistics(num_classes=int(own.pop('num_classes')), **own)
            for name, own in parts.items()
            if name.endswith('statistics')
        }
        return cls(
            config=header['config'],
            vocabulary=Vocabulary(*map(tuple, names)),
            statistics=statistics['statistics'],
            weights=parts.get('model', {}),
            info=dict(header['info']),
            training=training,
            seen=ImageKeys(**parts['seen']) if 'seen' in parts else None,
            full_statistics=statistics.get('full_statistics'),
        )

    def weights_for(
        self, model: nn.Module, path: str | Path, skip: tuple[str, ...] = ()
    ) -> dict[str, Tensor]:
        """Return a whole state dict, or refuse unless all fit. Keys under ``skip`` stay as is."""
        return self._fitted(model, path, lambda key: not key.startswith(skip))

    def load_into(self, model: nn.Module, path: str | Path) -> None:
        """Copy all weights, or refuse unless all fit."""
        model.load_state_dict(self.weights_for(model, path))

    def load_detector(self, model: Any, path: str | Path) -> None:
        """Copy the detector's weights alone."""
        if self.vocabulary.classes != model.vocabulary.classes:
            raise InputError(
                f'The detector in {path} has other classes than the dataset, or another order.'
            )
        model.load_state_dict(self._fitted(model, path, lambda key: key.startswith('detector.')))

    def load_encoder(self, model: Any, path: str | Path) -> None:
        """Copy the relational encoder's weights alone."""
        if (encoder := getattr(model, 'encoder', None)) is None:
            raise InputError(f'encoder_from names {path}, but this head has no relational encoder.')
        saved = {
            key.removeprefix(place): value
            for key, value in self.weights.items()
            for place in ENCODER_PLACES
            if key.startswith(place)
        }
        if faults := misfits(encoder.state_dict(), saved):
            raise InputError(f'{path} holds no relational encoder that fits this head:\n{faults}')
        encoder.load_state_dict(saved)

    def _fitted(
        self, model: nn.Module, path: str | Path, wanted: Callable[[str], bool]
    ) -> dict[str, Tensor]:
        saved = {key: value for key, value in self.weights.items() if wanted(key)}
        own = {key: value for key, value in model.state_dict().items() if wanted(key)}
        if faults := misfits(own, saved):
            detector, head = self.config['detector'], self.config.get('relation_head')
            kind = detector.get('backbone', detector)['type']
            held = f'{kind} alone, for --cfg-options detector_from=FILE'
            if 'pretrainer' in self.config:
                held = f'an encoder on {kind}, for --cfg-options encoder_from=FILE'
            if head is not None:
                held = f'{head["type"]} for {self.config["task"]} on {kind}'
            raise InputError(
                f'The weights in {path} do not fit the model of this config:\n{faults}\n'
                f'It holds {held}. Pass the config, and the --task, --dataset and --detector, with '
                'which it was trained.'
            )
        return model.state_dict() | saved


def misfits(own: dict[str, Tensor], saved: dict[str, Tensor]) -> str:
    """Describe in indented lines why a file's weights do not fit a model's; '' if they do."""
    faults = {
        'missing from it': sorted(own.keys() - saved.keys()),
        'not in the model': sorted(saved.keys() - own.keys()),
        'of another shape': [k for k in own if k in saved and own[k].shape != saved[k].shape],
    }
    return '\n'.join(
        f'  {len(keys)} {why}, such as {keys[0]}' for why, keys in faults.items() if keys
    )


def is_checkpoint(path: str | Path) -> bool:
    """Tell a file of ours, or one too damaged to tell, from the safetensors of other libraries."""
    try:
        with safe_open(path, 'pt') as file:
            return 'mmsgg' in (file.metadata() or {})
    except SafetensorError, OSError:
        return True
