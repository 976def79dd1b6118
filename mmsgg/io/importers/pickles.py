"""The weights of a pickled checkpoint, without running any of its code."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmsgg.utils import InputError

from .old_format import Inert, load_old_format

# What schedulers and loggers leave beside the weights. An inert object stands in for each.
PASSED_OVER = (
    'builtins.getattr',
    'logging.getLogger',
    'mmengine.logging.history_buffer.HistoryBuffer',
    'numpy.dtype',
    'numpy.ndarray',
    'numpy.core.multiarray._reconstruct',
    'numpy.core.multiarray.scalar',
    'numpy._core.multiarray._reconstruct',
    'numpy._core.multiarray.scalar',
)


def read_weights(path: str | Path) -> dict[str, Tensor]:
    """Return the model's tensors by name, without the prefix of a distributed wrapper."""
    if not Path(path).is_file():
        raise InputError(f'The checkpoint {path} is not a file.')
    if inside := _packed_checkpoints(path):
        raise InputError(f'{path} is an archive. Unpack it, and import the file {inside[0]}.')
    if Path(path).suffix == '.safetensors':
        raise InputError(
            f'{path} is no torch checkpoint. The safetensors files of mmsgg need no import.'
        )
    try:
        content = _load(path)
    except pickle.UnpicklingError as error:
        cause = str(error).partition('WeightsUnpickler error:')[2].strip().partition(' was not')[0]
        raise InputError(
            f'{path} is no torch checkpoint, or holds objects whose loading could execute code, so '
            f'it is refused: {cause.splitlines()[0] if cause else "unknown content"}.'
        ) from None
    except Exception as error:  # torch's reader raises many kinds on a damaged file
        raise InputError(f'{path} is not a whole torch checkpoint: {error!r}.') from None
    if isinstance(content, dict):
        content = content.get('model', content.get('state_dict', content))
    if not isinstance(content, dict) or not all(map(torch.is_tensor, content.values())):
        raise InputError(f'{path} holds no weights: neither under "model" nor under "state_dict".')
    return {key.removeprefix('module.'): value for key, value in content.items()}


def _packed_checkpoints(path: str | Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if name.endswith('.pth')]
    except zipfile.BadZipFile, OSError:
        return []


def _load(path: str | Path) -> Any:
    with Path(path).open('rb') as file:
        if file.read(2) != b'PK':
            return load_old_format(path)
    with torch.serialization.safe_globals([(Inert, name) for name in PASSED_OVER]):
        return torch.load(path, map_location='cpu', weights_only=True)
