"""The frozen detector's outputs on disk: one small file per image, named by its inputs."""

import hashlib
import json
import logging
import shutil
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from mmengine.dist import barrier, get_dist_info
from PIL.Image import Image
from safetensors.torch import load, save
from torch import Tensor
from torch.utils.data import get_worker_info
from tqdm import tqdm

from mmsgg.models.detectors import Detector
from mmsgg.structures import GraphSet
from mmsgg.structures.batch import Cached, Prepared
from mmsgg.utils import InputError, atomic_write
from mmsgg.utils.files import source_digest

from .image_checks import usable_contents

# Raise it when the layout of an entry, or the decoding of images, changes.
FORMAT_VERSION = 3
# Left free for checkpoints and logs.
SPARE_BYTES = 500_000_000
# Outputs for which float16 has too few digits.
EXACT = ('class_boxes', 'detections', 'logits')
# So much of each split's entries stays in memory once it has been read.
MEMORY_BYTES = 500_000_000
# Their code is not part of a cache's name.
LIBRARIES = ('torch', 'torchvision', 'abc')
Reader = Callable[[int], dict[str, Tensor]]


@dataclass
class Entries:
    """Reads the cached outputs of some images, by position. A damaged one is computed again."""

    cache: DetectorCache
    keys: np.ndarray
    inputs: Reader
    kept: dict[int, dict[str, Tensor]] = field(default_factory=dict)
    kept_bytes: int = 0

    def __call__(self, position: int) -> Cached:
        if (outputs := self.kept.get(position)) is None:
            outputs = self._read(position)
            # A worker's copy would last for one round only.
            if self.kept_bytes < MEMORY_BYTES and get_worker_info() is None:
                self.kept[position] = outputs
                self.kept_bytes += sum(tensor.nbytes for tensor in outputs.values())
        return Cached(outputs)

    def _read(self, position: int) -> dict[str, Tensor]:
        path = _entry(self.cache.folder, self.keys[position])
        if (outputs := read_entry(path)) is not None:
            return outputs
        if get_worker_info() is not None and get_device() != 'cpu':
            path.unlink(missing_ok=True)
            raise InputError(
                f'The cache entry {path} was damaged, and a loader worker cannot use the GPU. It '
                'has been removed: run again with --resume.'
            )
        logging.getLogger('mmsgg').warning(f'Computing the damaged cache entry {path} again.')
        with atomic_write(path) as file:
            file.write(content := self.cache.encode(self.inputs(position)))
        return load(content[:-4])


@dataclass(frozen=True)
class Preparation:
    """Turns an image and its boxes into a detector's inputs."""

    detector: Detector

    def __call__(self, image: Image, boxes: np.ndarray) -> Prepared:
        return Prepared(self.detector.prepare(image, boxes))


@dataclass(frozen=True)
class Images:
    """Reads some images as a detector's inputs, by position."""

    detector: Detector
    graphs: GraphSet
    indices: np.ndarray

    def __call__(self, position: int) -> dict[str, Tensor]:
        sample = self.graphs[self.indices[position]]
        return self.detector.prepare(sample.load_image(), sample.graph.boxes)


@dataclass(frozen=True)
class WithBoxes:
    """Adds the images' boxes to what another reader gives."""

    read: Reader
    graphs: GraphSet
    indices: np.ndarray

    def __call__(self, position: int) -> dict[str, Tensor]:
        boxes = self.graphs[self.indices[position]].graph.boxes
        return {**self.read(position), 'boxes': torch.tensor(boxes)}


class DetectorCache:
    """Finds, computes and reads the outputs of one detector.

    The folder is named by the detector's config, weights and code; an entry by the image's
    pixels, its orientation and its boxes. Changed inputs therefore never meet an old entry, and
    processes can share the cache without locks: entries appear atomically and never change.

    Under torch.distributed, every rank must make the same calls.
    """

    def __init__(self, root: str | Path, detector: Detector, config: dict[str, Any]) -> None:
        self.root, self.detector = Path(root), detector
        self.config = {key: config[key] for key in config if key not in Detector.MODEL_OPTIONS}
        trunk = detector.trunk
        self.trunk = None if trunk is None else DetectorCache(root, trunk, {})

    @cached_property
    def folder(self) -> Path:
        """Where this detector's entries are."""
        name = f'{type(self.detector).__name__}_{_fingerprint(self.detector, self.config)}'
        return self.root / name

    def inputs(self, graphs: GraphSet, indices: np.ndarray, title: str) -> Reader:
        """Return a reader of what the detector takes for the images ``indices``."""
        if self.trunk is not None:
            return WithBoxes(
                self.trunk.outputs(graphs.without_objects(), indices, title), graphs, indices
            )
        return Images(self.detector, graphs, indices)

    def outputs(self, graphs: GraphSet, indices: np.ndarray, title: str) -> Reader:
        """Compute what is missing for them, and return a reader of what the detector gives."""
        read = self.inputs(graphs, indices, title)
        keys = self._keys(graphs, indices)
        rank, world_size = get_dist_info()
        jobs = list(zip(keys, range(len(keys)), strict=True))
        boxes = np.diff(graphs.box_offsets)[indices]
        self._compute(read, jobs[rank::world_size], boxes, title, world_size)
        if world_size > 1:
            barrier()
            # Nodes without a common disk still lack the other nodes' shares.
            self._compute(read, jobs[rank:] + jobs[:rank], boxes, title, 1)
        return Entries(self, np.array(keys), read)

    def _keys(self, graphs: GraphSet, indices: np.ndarray) -> list[str]:
        keys, contents = [], usable_contents(graphs.select(indices), self.root)
        for content, i in zip(contents, indices.tolist(), strict=True):
            boxes = graphs.boxes[graphs.box_offsets[i] : graphs.box_offsets[i + 1]]
            inputs = f'{content.digest} {content.orientation} {graphs.upright}'.encode()
            inputs += graphs.sizes[i].tobytes() + boxes.tobytes()
            keys.append(hashlib.sha256(inputs).hexdigest()[:32])
        return keys

    def _compute(
        self, read: Reader, jobs: list[tuple[str, int]], boxes: np.ndarray, title: str, ranks: int
    ) -> None:
        todo = [(key, i) for key, i in jobs if not _entry(self.folder, key).exists()]
        if not todo:
            return
        self.detector.to(get_device())
        positions = [i for _, i in todo]
        # An entry of average size stands for all.
        typical = positions[np.abs(boxes[positions] - boxes[positions].mean()).argmin()]
        self._check_space(len(self.encode(read(typical))) * len(todo) * ranks + SPARE_BYTES)
        name = f'{type(self.detector).__name__} on {title}'
        bar = tqdm(todo, name, unit='image', delay=2, disable=get_dist_info()[0] > 0)
        for (key, _), inputs in zip(bar, _prefetch(read, positions), strict=True):
            with atomic_write(_entry(self.folder, key)) as file:
                file.write(self.encode(inputs))

    @torch.no_grad()
    def encode(self, inputs: dict[str, Tensor]) -> bytes:
        """Run the detector; return its outputs as safetensors, and then their CRC-32."""
        outputs = self.detector(**{key: value.to(get_device()) for key, value in inputs.items()})
        for key, value in outputs.items():
            halved = value.half() if value.is_floating_point() and key not in EXACT else value
            outputs[key] = halved.cpu().contiguous()
        return (content := save(outputs)) + zlib.crc32(content).to_bytes(4)

    def _check_space(self, needed: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f'The detector cache needs {needed / 1e9:.1f} GB more in {self.root}, but '
                f'{free / 1e9:.1f} GB are free. Make room, or pass --cfg-options cache_dir=FOLDER.'
            )


def read_entry(path: Path) -> dict[str, Tensor] | None:
    """Return one image's outputs, or None if their file is damaged or gone."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    body = content[:-4]
    return load(body) if body and zlib.crc32(body).to_bytes(4) == content[-4:] else None


def _entry(folder: Path, key: str) -> Path:
    return Path(f'{folder}/{key[:2]}/{key}.entry')


def _fingerprint(detector: Detector, config: dict[str, Any]) -> str:
    settings = [FORMAT_VERSION, config, detector.settings()]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, tensor in detector.state_dict().items():
        digest.update(name.encode() + tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
    # Editing a detector changes its outputs as surely as new weights do.
    modules = {kind.__module__ for part in detector.modules() for kind in type(part).__mro__}
    for name in sorted(modules):
        source = getattr(sys.modules.get(name), '__file__', None)
        if source and source.endswith('.py') and name.partition('.')[0] not in LIBRARIES:
            digest.update(source_digest(Path(source).read_bytes()).encode())
    return digest.hexdigest()[:16]


def _prefetch(read: Reader, positions: Sequence[int]) -> Iterator[dict[str, Tensor]]:
    """Like ``map``, with a few results computed ahead in threads."""
    with ThreadPoolExecutor(4) as pool:
        ahead: deque[Future[dict[str, Tensor]]] = deque()
        for position in positions:
            ahead.append(pool.submit(read, position))
            if len(ahead) > 8:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
