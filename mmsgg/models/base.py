"""What every model offers: from inputs and data samples to losses, graphs or plain tensors."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from PIL import Image
from torch import Tensor, nn

from mmsgg.structures import DatasetMeta, Sample, SceneGraph, Statistics, Vocabulary
from mmsgg.structures.batch import Batch, Cached, Prepared, Tensors
from mmsgg.structures.data_sample import SceneGraphDataSample, graph_of
from mmsgg.utils import InputError

from .builder import Cfg, accepts, build_part
from .detectors import Detector
from .ops.linear import use_fast_linear

# Weights in a layer from which rounding them once, and not in each call, saves time.
LARGE = 2**16
# Applies a function to (image indices, batch) for every training batch, and lists the results.
Scan = Callable[[Callable[[np.ndarray, Batch], Any]], list[Any]]
# For each image: (3, H, W) BGR bytes as in mmdet, or what a dataset has prepared or cached.
Inputs = Sequence[Tensor | Tensors | None]
DataSamples = Sequence[SceneGraphDataSample]


class _KeepOnHost(BaseDataPreprocessor):
    """Moves nothing: one flat batch goes to the device far faster than many data samples."""

    def forward(self, data: Any, training: bool = False) -> Any:
        return data


class BaseSceneGraphModel(BaseModel):
    """A detector and a vocabulary. A subclass implements the methods that end in ``_by_batch``.

    Building one reads no weights and downloads nothing; :meth:`init_weights` does.

    Args:
        task: 'predcls' (boxes and labels are given), 'sgcls' (boxes are) or 'sgdet' (neither).
        detector: Its config. Two options are the model's: ``frozen=False`` trains the detector,
            at ``lr_mult`` times the learning rate.
        meta: The arguments of ``mmsgg.datasets.meta.load_meta``, which supplies the vocabulary
            and the statistics. A stage's config has it.
        vocabulary: In place of ``meta``, with ``statistics``.

    Attributes:
        needs_weights: Whether :meth:`init_weights` has yet to run, or a checkpoint to replace it.
    """

    #: What a training image must have: 'relations', 'boxes' (to train the detector), or 'images'.
    learns_from = 'relations'
    #: Whether its weights serve any vocabulary, because it reads all names as text.
    open_vocabulary = False
    bfloat16_on = False
    pseudo_labeller: Any

    def __init__(
        self,
        task: str,
        detector: Cfg,
        meta: Cfg | None = None,
        vocabulary: Vocabulary | None = None,
        statistics: Statistics | None = None,
    ) -> None:
        super().__init__(data_preprocessor=_KeepOnHost())
        if vocabulary is not None and statistics is not None:
            self.meta = DatasetMeta(vocabulary, statistics, statistics)
        else:
            from mmsgg.datasets.meta import load_meta

            self.meta = load_meta(**meta or {})
        self.vocabulary, self.statistics = self.meta.vocabulary, self.meta.statistics
        self.task, self.pseudo_labeller, self.needs_weights = task, None, True
        offered = {'vocabulary': self.vocabulary, 'task': task}
        wanted = {name: value for name, value in offered.items() if accepts(detector, name)}
        own = {key: value for key, value in detector.items() if key not in Detector.MODEL_OPTIONS}
        self.detector: Detector = build_part(own, **wanted)
        use_fast_linear(self.detector)
        if task not in self.detector.tasks:
            raise InputError(
                f'The detector {detector["type"]} cannot do the task {task}, only '
                f'{" and ".join(self.detector.tasks)}. Change --task or --detector.'
            )
        self.detector.frozen = detector.get('frozen', True)
        if not isinstance(self.detector.frozen, bool):
            raise InputError(f'detector.frozen is {detector["frozen"]!r}, not True or False.')
        if not self.detector.frozen:
            self.detector.unfreeze()
            if not any(True for _ in self.detector.parameters()):
                raise InputError(
                    f'detector.frozen is False, but {detector["type"]} has no weights.'
                )
        self.detector.lr_mult = detector.get('lr_mult', self.detector.lr_mult)
        self.detector.eval()

    @property
    def device(self) -> torch.device:
        """Where the model's weights are."""
        return self.data_preprocessor.device

    @property
    def trains_detector(self) -> bool:
        """Whether training changes the detector's outputs, so that they cannot be cached."""
        return not self.detector.frozen

    def init_weights(self, detector_loaded: bool = False) -> None:
        """Load the pretrained parts, once; the detector only if it has no weights yet."""
        if self.needs_weights:
            self.init_parts(detector_loaded)
        self.needs_weights = False

    def init_parts(self, detector_loaded: bool) -> None:
        """Do the work of :meth:`init_weights`."""
        if not detector_loaded:
            self.detector.init_weights()

    def before_training(self, scan: Scan) -> None:
        """Gather from the training images what the steps need and no checkpoint holds."""

    def after_step(self) -> None:
        """Update what is reduced over ranks. Every rank calls this after each optimiser step."""

    def forward(
        self,
        inputs: Inputs,
        data_samples: DataSamples,
        mode: str = 'tensor',
        unlabelled: dict[str, Any] | None = None,
    ) -> Any:
        """Return losses in the mode 'loss', data samples in 'predict', and logits in 'tensor'.

        Args:
            unlabelled: The ``inputs`` and ``data_samples`` of more images, for self-training.
        """
        if mode == 'predict':
            return self.predict(inputs, data_samples)
        if mode == 'tensor':
            return self.forward_by_batch(self.to_batch(inputs, data_samples))
        if mode != 'loss':
            raise ValueError(f"The mode is {mode!r}, not 'loss', 'predict' or 'tensor'.")
        losses = self.loss(inputs, data_samples)
        if unlabelled is None:
            return losses
        return losses | self.unlabelled_loss_by_batch(self.to_batch(**unlabelled))

    def loss(self, inputs: Inputs, data_samples: DataSamples) -> dict[str, Tensor]:
        """Return the losses of a batch of images, by name."""
        return self.loss_by_batch(self.to_batch(inputs, data_samples, training=True))

    def predict(self, inputs: Inputs, data_samples: DataSamples) -> list[SceneGraphDataSample]:
        """Add ``pred_instances`` and ``pred_relations`` to the data samples, and return them."""
        with torch.no_grad():
            graphs = self.predict_by_batch(self.to_batch(inputs, data_samples))
        for data_sample, graph in zip(data_samples, graphs, strict=True):
            if self.task != 'sgdet':
                graph = replace(graph, fields=graph_of(data_sample, 'gt').fields | graph.fields)
            data_sample.set_graph('pred', graph)
            shape = data_sample.get('img_shape')
            if (original := data_sample.get('ori_shape', shape)) != shape:
                scale = torch.tensor([original[1] / shape[1], original[0] / shape[0]] * 2)
                for own in filter(None, map(data_sample.get, ('gt_instances', 'pred_instances'))):
                    own.bboxes = own.bboxes * scale.to(own.bboxes)
                data_sample.set_metainfo({'img_shape': original})
        return list(data_samples)

    def loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses of a flat batch, by name."""
        raise NotImplementedError

    def unlabelled_loss_by_batch(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses on images whose relations nobody has annotated."""
        raise NotImplementedError

    def predict_by_batch(self, batch: Batch) -> list[SceneGraph]:
        """Return one graph per image."""
        raise NotImplementedError

    def forward_by_batch(self, batch: Batch) -> tuple[Tensor, ...]:
        """Return the model's raw outputs, with their gradients."""
        raise NotImplementedError

    def to_batch(self, inputs: Inputs, data_samples: DataSamples, training: bool = False) -> Batch:
        """Join the images into one flat batch on the model's device.

        Args:
            training: In SGDet, let the detector see the annotated boxes.
        """
        samples = [data_sample.to_sample() for data_sample in data_samples]
        ready = list(inputs)
        for i, (one, sample) in enumerate(zip(inputs, samples, strict=True)):
            if isinstance(one, Tensor):
                image = Image.fromarray(one.flip(0).permute(1, 2, 0).byte().numpy(force=True))
                hidden = self.task == 'sgdet' and not training
                ready[i] = self.prepare(image, sample.graph.boxes[: 0 if hidden else None])
        return self.join(samples, ready)

    def prepare(self, image: Image.Image, boxes: np.ndarray) -> Prepared:
        """Return the detector's inputs for an RGB image and its (n, 4) pixel boxes."""
        return Prepared(self.detector.prepare(image, boxes) if self.detector.channels else {})

    def join(self, samples: Sequence[Sample], inputs: Sequence[Any]) -> Batch:
        """Like :meth:`to_batch`, from annotations and inputs that are prepared or cached."""
        if not self.detector.channels or isinstance(inputs[0], Cached):
            return Batch.of(samples, inputs if self.detector.channels else ()).to(self.device)
        batch = replace(Batch.of(samples), inputs=tuple(inputs)).to(self.device)
        if not isinstance(inputs[0], Prepared) or (trunk := self.detector.trunk) is None:
            return batch
        with self._detector_context():
            outputs = zip(trunk.extract_feat(batch.inputs), batch.inputs, strict=True)
            return replace(
                batch, inputs=tuple(out | {'boxes': own['boxes']} for out, own in outputs)
            )

    def extract_feat(self, batch: Batch) -> Batch:
        """Run the detector, unless the batch holds its outputs already."""
        if not batch.inputs:
            return batch
        with self._detector_context():
            return batch.with_outputs(self.detector.extract_feat(batch.inputs))

    def max_batch_pairs(self, keep: bool = False) -> int:
        """Return how many pairs one batch may have at prediction, with features if ``keep``."""
        return sys.maxsize

    def check_memory(
        self, counts: Sequence[int] | np.ndarray, name: Callable[[int], str], keep: bool = False
    ) -> None:
        """Refuse images with too many boxes to predict; ``name`` describes one by its index."""

    def predict_in_bfloat16(self) -> None:
        """Use mixed precision from now on. This rounds large weights: do not save or train."""
        self.bfloat16_on = True
        for name, layer in self.named_modules():
            products = isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.numel() >= LARGE
            # A detector needs float32 for its boxes, and rounds a copy of its backbone.
            if products and not name.startswith('detector.'):
                layer.bfloat16()

    def precision(self) -> AbstractContextManager[Any]:
        """Return the context in which to predict."""
        on = self.bfloat16_on
        return torch.autocast(self.device.type, torch.bfloat16) if on else nullcontext()

    @contextmanager
    def _detector_context(self) -> Iterator[None]:
        learning = torch.is_grad_enabled() and not self.detector.frozen
        with torch.set_grad_enabled(learning), self.precision():
            yield
