"""The columns that are not scores: what a finished run cost, and what its model costs."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mmengine import Config

from mmsgg.config import build_dataset

TIMED_IMAGES = 200
LOG_TIME = re.compile(r'^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d(?= - )', re.MULTILINE)


class Cost(NamedTuple):
    """How to measure one column, given a run's config and work dir, and how to write it."""

    measure: Callable[[Config, Path], float]
    text: Callable[[float], str]


def training_minutes(cfg: Config, run: Path) -> float:
    """Return the time that the logs of all stages span. A pause before resuming does not count."""
    seconds = 0.0
    for log in (log for stage in cfg.stages for log in (run / stage).glob('*/*.log')):
        if stamps := LOG_TIME.findall(log.read_text(encoding='utf-8', errors='replace')):
            first, last = (datetime.strptime(stamps[i], '%Y/%m/%d %H:%M:%S') for i in (0, -1))
            seconds += (last - first).total_seconds()
    return seconds / 60


def millions_of_parameters(run: Path, part: str = '') -> float:
    """Count the frozen and the trained parameters of the run's model, or of one of its parts."""
    import torch

    from mmsgg.io.checkpoint import Checkpoint
    from mmsgg.io.safe_config import trusted
    from mmsgg.registry import MODELS

    saved = Checkpoint.read(path := run / 'model.safetensors', weights=False)
    supplied = dict(vocabulary=saved.vocabulary, statistics=saved.statistics)
    with torch.device('meta'):
        model = MODELS.build(trusted(saved.config, str(path)), default_args=supplied)
    return sum(weight.numel() for weight in model.get_submodule(part).parameters()) / 1e6


def seconds_an_image(cfg: Config, run: Path) -> float:
    """Return the mean time from a test image's file to its triplets, one image at a time."""
    from mmsgg.inference import SceneGraphInferencer

    paths = build_dataset(cfg).split('test').paths[:TIMED_IMAGES].tolist()
    predict = SceneGraphInferencer(run / 'model.safetensors', device=cfg.get('device'))
    predict(paths[0], raw=True)  # builds the model
    start = time.perf_counter()
    predict(paths, raw=True, batch_size=1)
    return (time.perf_counter() - start) / len(paths)


COSTS = {
    'training time': Cost(training_minutes, lambda m: f'{round(m) // 60}h {round(m) % 60:02}m'),
    'detector parameters': Cost(
        lambda _, run: millions_of_parameters(run, 'detector'), '{:.1f}'.format
    ),
    'all parameters': Cost(lambda _, run: millions_of_parameters(run), '{:.1f}'.format),
    'seconds an image': Cost(seconds_an_image, '{:.2f}'.format),
}
