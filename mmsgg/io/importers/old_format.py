"""Checkpoints from before torch 1.6, which torch itself now loads only by running their code.

Such a file is five pickles (three of headers, the content, and the keys of the storages), and then
each storage as a count and its raw values.
"""

import pickle
import struct
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
DTYPES = {
    'DoubleStorage': torch.float64,
    'FloatStorage': torch.float32,
    'HalfStorage': torch.float16,
    'BFloat16Storage': torch.bfloat16,
    'LongStorage': torch.int64,
    'IntStorage': torch.int32,
    'ShortStorage': torch.int16,
    'CharStorage': torch.int8,
    'ByteStorage': torch.uint8,
    'BoolStorage': torch.bool,
}


class Inert:
    """Stands in for an object that a scheduler or a logger has left beside the weights."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


@dataclass(frozen=True)
class _View:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Imports nothing: a tensor becomes a view of a storage, and any other object is inert."""

    dtypes: dict[str, torch.dtype]

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case 'collections', 'OrderedDict':
                return OrderedDict
            case 'torch._utils', '_rebuild_tensor_v2':
                return lambda *arguments: _View(*arguments[:4])
            case 'torch._utils', '_rebuild_parameter':
                return lambda view, *_: view
            case 'torch', _ if name in DTYPES:
                return DTYPES[name]
        return type('Inert', (Inert,), {})

    def persistent_load(self, saved: Any) -> str:
        _, dtype, key, *_ = saved
        self.dtypes[key] = dtype
        return key


def load_old_format(path: str | Path) -> Any:
    """Return the file's nested dicts and tensors, on the CPU."""
    dtypes: dict[str, torch.dtype] = {}
    storages: dict[str, Tensor] = {}
    with Path(path).open('rb') as file:

        def load() -> Any:
            (unpickler := _Unpickler(file)).dtypes = dtypes
            return unpickler.load()

        if load() != MAGIC_NUMBER:
            raise ValueError('it does not begin as a checkpoint does')
        _, _, content, keys = (load() for _ in range(4))
        for key in keys:
            (count,) = struct.unpack('<q', file.read(8))
            values = bytearray(file.read(count * dtypes[key].itemsize))
            storages[key] = (
                torch.frombuffer(values, dtype=dtypes[key], count=count)
                if count
                else torch.empty(0, dtype=dtypes[key])
            )

    def filled(value: Any) -> Any:
        if isinstance(value, _View):
            return storages[value.storage].as_strided(value.shape, value.strides, value.offset)
        return {k: filled(v) for k, v in value.items()} if isinstance(value, dict) else value

    return filled(content)
