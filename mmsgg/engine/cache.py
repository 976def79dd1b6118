"""The frozen detector's outputs on disk: one small file per image, named by its inputs."""

import hashlib
import json
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from mmengine.device import get_device
from mmengine.dist import barrier, get_dist_info
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from mmsgg.models.detectors import Detector
from mmsgg.structures import GraphSet, Sample
from mmsgg.utils import InputError, atomic_write
from mmsgg.utils.images import load_image
from mmsgg.utils.memo import file_digest, map_files

# Raise it when the layout of an entry, or the decoding of images, changes.
FORMAT_VERSION = 1
# Left free for checkpoints and logs.
SPARE_BYTES = 500_000_000
T = TypeVar('T')


class DetectorCache:
    """Finds, computes and reads the outputs of one detector.

    The folder is named by the detector's config, weights and code; an entry by the content of the
    image file, its size and its boxes. Changed inputs therefore never meet an old entry, and
    processes can share the cache without locks: entries appear atomically and never change.
    """

    def __init__(self, root: str | Path, detector: Detector, config: dict[str, Any]) -> None:
        self.root, self.detector = Path(root), detector
        self.folder = self.root / f'{type(detector).__name__}_{_fingerprint(detector, config)}'

    def fill(self, graphs: GraphSet, indices: np.ndarray, title: str) -> np.ndarray:
        """Compute what is missing for the images ``indices``, and return their keys.

        Under torch.distributed, every rank must call this.
        """
        keys = self._keys(graphs, indices)
        rank, world_size = get_dist_info()
        jobs = list(zip(keys, indices.tolist(), strict=True))
        self._compute(graphs, jobs[rank::world_size], title, world_size)
        if world_size > 1:
            barrier()
            # Nodes without a common disk still lack the other nodes' shares.
            self._compute(graphs, jobs[rank:] + jobs[:rank], title, 1)
        return np.array(keys)

    def _keys(self, graphs: GraphSet, indices: np.ndarray) -> list[str]:
        try:
            digests = map_files(file_digest, graphs.paths[indices].tolist(), self.root)
        except FileNotFoundError as error:
            missing = [i for i in indices if not Path(graphs.paths[i]).exists()]
            if not missing:
                raise
            raise InputError(
                f'{graphs.source}: the file of image {graphs.image_ids[missing[0]]}, '
                f'{error.filename}, is missing, as are {len(missing) - 1:,} more. To train on '
                'boxes and labels without images, pass --detector layout.'
            ) from None
        keys = []
        for digest, i in zip(digests, indices.tolist(), strict=True):
            boxes = graphs.boxes[graphs.box_offsets[i] : graphs.box_offsets[i + 1]]
            inputs = digest.encode() + graphs.sizes[i].tobytes() + boxes.tobytes()
            keys.append(hashlib.sha256(inputs).hexdigest()[:32])
        return keys

    def _compute(
        self, graphs: GraphSet, jobs: list[tuple[str, int]], title: str, ranks: int
    ) -> None:
        todo = [(key, i) for key, i in jobs if not _entry(self.folder, key).exists()]
        if not todo:
            return
        self.detector.to(get_device())
        samples = [graphs[i] for _, i in todo]
        self._check_space(samples, ranks)
        prepared = _prefetch(self._prepare, samples)
        bar = tqdm(todo, f'Detector on {title}', unit='image', disable=get_dist_info()[0] > 0)
        for (key, _), inputs in zip(bar, prepared, strict=True):
            with atomic_write(_entry(self.folder, key)) as file:
                file.write(self._encode(inputs))

    def _prepare(self, sample: Sample) -> dict[str, Tensor]:
        return self.detector.prepare(load_image(sample.path, sample.size), sample.graph.boxes)

    @torch.inference_mode()
    def _encode(self, inputs: dict[str, Tensor]) -> bytes:
        outputs = self.detector(**{key: value.to(get_device()) for key, value in inputs.items()})
        return save(
            {
                key: (value.half() if value.is_floating_point() else value).cpu().contiguous()
                for key, value in outputs.items()
            }
        )

    def _check_space(self, samples: Sequence[Sample], ranks: int) -> None:
        # An entry of average size stands for all.
        counts = np.array([len(sample.graph.boxes) for sample in samples])
        typical = samples[np.abs(counts - counts.mean()).argmin()]
        needed = len(self._encode(self._prepare(typical))) * len(samples) * ranks + SPARE_BYTES
        self.folder.mkdir(parents=True, exist_ok=True)
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f'The detector cache needs {needed / 1e9:.1f} GB more in {self.root}, but '
                f'{free / 1e9:.1f} GB are free. Make room, or pass --cfg-options cache_dir=FOLDER.'
            )


def read_entry(folder: Path, key: str) -> dict[str, Tensor]:
    """Return one image's outputs from :attr:`DetectorCache.folder`."""
    path = _entry(folder, key)
    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(
            f'The cache entry {path} is damaged or gone ({error}). Delete it and run again.'
        ) from None


def _entry(folder: Path, key: str) -> Path:
    return Path(f'{folder}/{key[:2]}/{key}.safetensors')


def _fingerprint(detector: Detector, config: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([FORMAT_VERSION, config], sort_keys=True).encode())
    for name, tensor in detector.state_dict().items():
        digest.update(name.encode() + tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
    # Editing a detector changes its outputs as surely as new weights do.
    modules = {kind.__module__ for part in detector.modules() for kind in type(part).__mro__}
    for name in sorted(modules):
        source = getattr(sys.modules.get(name), '__file__', None)
        if source and name.partition('.')[0] not in ('torch', 'torchvision', 'abc'):
            digest.update(Path(source).read_bytes())
    return digest.hexdigest()[:16]


def _prefetch(function: Callable[[Sample], T], samples: Sequence[Sample]) -> Iterator[T]:
    """Like ``map``, with a few results computed ahead in threads."""
    with ThreadPoolExecutor(4) as pool:
        ahead: deque[Future[T]] = deque()
        for sample in samples:
            ahead.append(pool.submit(function, sample))
            if len(ahead) > 8:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
