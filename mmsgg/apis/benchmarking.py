"""The speed of a config, on random scenes and random weights. docs/performance.md has the keys."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.hooks import Hook
from torch.utils.flop_counter import FlopCounterMode

from mmsgg.config import build_dataset, model_config
from mmsgg.datasets import SceneGraphDataset
from mmsgg.datasets.box_checks import MAX_BOXES
from mmsgg.datasets.synthetic.random_scenes import RandomScenes
from mmsgg.engine.runners import build_runner, model_of
from mmsgg.engine.stages import check_stages, compile_stage, open_stage
from mmsgg.models.ops.linear import linear
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from mmsgg.utils.devices import peak_memory, select_device

FORMAT_VERSION = 1
Figures = dict[str, Any]


def benchmark(
    cfg: Config, boxes: int = 12, seconds: float = 5, amp: bool = False, train: bool = True
) -> Figures:
    """Time the last stage's model on ``cfg.device``. Nothing is downloaded.

    Args:
        boxes: In the image to predict, and on average in a training image.
        seconds: How long each timing lasts at least, after its warm-up.
        amp: Use bfloat16.
        train: Time the training loop too.
    """
    select_device(cfg.get('device'))
    check_stages(cfg)
    cfg = open_stage(cfg, list(cfg.stages)[-1])[1]
    if 'relation_head' not in cfg.model or cfg.model.task == 'sgdet':
        raise InputError(
            'The benchmark needs a relation head and given boxes, because a detector with random '
            'weights finds none. Use such a config, with --task predcls or sgcls.'
        )
    if not 2 <= boxes <= MAX_BOXES:
        raise InputError(f'The number of boxes is {boxes}, but must be from 2 to {MAX_BOXES:,}.')
    with tempfile.TemporaryDirectory() as folder:
        scenes = dict(data_root=folder, boxes=boxes, images=cfg.train_dataloader.batch_size)
        cfg.update(work_dir=folder, cache_dir=folder, labelled_share=None, hidden_share=None)
        cfg.dataset = dict(type=RandomScenes.__name__, **scenes)
        dataset = build_dataset(cfg)
        figures = _prediction(cfg, dataset, seconds, amp)
        if train:
            figures |= _training(cfg, seconds, amp)
    rate = _matrix_rate(torch.bfloat16 if amp else torch.float32)
    figures['matmul_gflops'] = rate
    figures['predict_share_of_matmul'] = (
        1e3 * figures['predict_gflop'] / figures['predict_ms'] / rate
    )
    if train:
        work = figures['train_gflop_per_image'] * figures['train_images_per_s']
        figures['train_share_of_matmul'] = work / rate
    setting = dict(device=get_device(), threads=torch.get_num_threads(), boxes=boxes, amp=amp)
    return {'format_version': FORMAT_VERSION, **setting, **figures, 'peak_memory_gb': _peak_gb()}


@torch.no_grad()
def _prediction(cfg: Config, dataset: SceneGraphDataset, seconds: float, amp: bool) -> Figures:
    sample, device = dataset.split('test')[0], torch.device(get_device())
    supplied = dict(vocabulary=dataset.split('test').vocabulary, statistics=dataset.statistics)
    model = MODELS.build(model_config(cfg) | {'pseudo_labeller': None}, default_args=supplied)
    model.to(device).eval()
    if amp:
        model.predict_in_bfloat16()
    image = sample.load_image()

    def detect() -> Batch:
        return model.extract_feat(model.join([sample], [model.prepare(image, sample.graph.boxes)]))

    predict_ms = 1e3 * _median(lambda: model.predict_by_batch(detect()), seconds)
    figures = {'predict_ms': predict_ms, 'predict_peak_memory_gb': _peak_gb()}
    with _flop_counter() as counter:
        model.predict_by_batch(detected := detect())
    figures['predict_gflop'] = counter.get_total_flops() / 1e9
    return figures | {
        'relations_ms': 1e3 * _median(lambda: model.predict_by_batch(detected), seconds / 2)
    }


class _Finished(Exception):
    pass


class _Stopwatch(Hook):
    """Counts the operations of the first step, and times the later ones."""

    priority = 'LOWEST'

    def __init__(self, seconds: float, counter: ExitStack) -> None:
        self.seconds, self.counter = seconds, counter
        self.flops, self.times = _flop_counter(), list[float]()

    def before_train(self, runner: Any) -> None:
        self.counter.enter_context(self.flops)

    def after_train_iter(self, runner: Any, batch_idx: int, *args: Any, **kwargs: Any) -> None:
        self.counter.close()
        self.times.append(_now())
        if len(self.times) > 1 and self.times[-1] - self.times[0] >= self.seconds:
            raise _Finished


def _training(cfg: Config, seconds: float, amp: bool) -> Figures:
    """Time the real loop, with its loader, cache and hooks, but without validation."""
    for split, key in itertools.product(('val', 'test'), ('dataloader', 'cfg', 'evaluator')):
        cfg[f'{split}_{key}'] = None
    cfg.update(
        dict.fromkeys(
            ('unlabelled', 'train_relations', 'load_from', 'detector_from', 'encoder_from')
        )
    )
    cfg.log_level = 'ERROR'
    cfg.train_cfg.update(min_iters=10**9, max_iters=10**9, validations=1)
    cfg.optim_wrapper.optimizer.lr = 1e-8  # random labels must not make it diverge
    if amp:
        cfg.optim_wrapper.type = 'BFloat16OptimWrapper'
    runner = build_runner(compile_stage(cfg))
    model_of(runner).needs_weights = False  # random ones take as long, and need no download
    with ExitStack() as counter, suppress(_Finished):
        runner.register_hook(watch := _Stopwatch(seconds, counter))
        runner.train()
    images = len(runner.train_dataloader.dataset)
    return {
        'train_images_per_s': images
        / statistics.median(b - a for a, b in itertools.pairwise(watch.times)),
        'train_gflop_per_image': watch.flops.get_total_flops() / 1e9 / images,
    }


def _flop_counter() -> FlopCounterMode:
    def forward(rows: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * rows[0] * weight.numel()

    def backward(
        rows: torch.Size, _: Any, weight: torch.Size, wanted: list[bool], **__: Any
    ) -> int:
        return sum(wanted[:2]) * forward(rows, weight)

    onednn = {
        torch.ops.aten.mkldnn_linear: forward,
        torch.ops.aten.mkldnn_linear_backward: backward,
    }
    return FlopCounterMode(display=False, custom_mapping=onednn)


def _now() -> float:
    if get_device() != 'cpu':
        torch.accelerator.synchronize()
    return time.perf_counter()


def _median(work: Callable[[], object], seconds: float) -> float:
    """Return the median seconds of ``work``, after one call to warm up."""
    work()
    times = [_now()]
    while len(times) < 2 or times[-1] - times[0] < seconds:
        work()
        times.append(_now())
    return statistics.median(b - a for a, b in itertools.pairwise(times))


def _matrix_rate(dtype: torch.dtype, side: int = 2048) -> float:
    """Return the GFLOP/s of a large matrix product."""
    square = torch.randn(side, side, device=get_device()).to(dtype)
    return 2 * side**3 / 1e9 / _median(lambda: linear(square, square), 0.5)


def _peak_gb() -> float:
    return peak_memory(torch.device(get_device())) / 1e9
