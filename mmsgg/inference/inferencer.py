"""Scene graphs for one's own images, from a model file alone."""

import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from tqdm import tqdm

from mmsgg.io.predictions import as_record
from mmsgg.io.safe_config import trusted_pipeline
from mmsgg.models import SceneGraphModel
from mmsgg.models.task_modules.pairs import in_batches
from mmsgg.structures import Sample, Vocabulary
from mmsgg.structures.vocabulary import BACKGROUND, find_names
from mmsgg.utils import InputError
from mmsgg.utils.devices import checked_device
from mmsgg.utils.names import read_names

from .inputs import Request, requests_of
from .model_file import ModelFile
from .naming import labelled, open_vocabulary
from .selection import Choice, Selector

if TYPE_CHECKING:
    from mmsgg.datasets.transforms import Pipeline

Result = dict[str, Any]
Names = str | Path | Sequence[str] | None


class SceneGraphInferencer:
    """Predicts with a ``model.safetensors``. No dataset or config is needed, and no code is run.

    Args:
        model: That file, a folder that holds it, or a Hugging Face model that does. By default,
            the pretrained open-vocabulary model.
        device: Such as 'cpu' or 'cuda:1'; by default a CUDA GPU, if there is one.
        amp: Compute in bfloat16, which is faster where the hardware has it, and less exact.
        classes: For the calls that name none, as are ``predicates``.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str | None = None,
        amp: bool = False,
        classes: Names = None,
        predicates: Names = None,
    ) -> None:
        self._file = ModelFile(model)
        self.path, self.vocabulary = self._file.path, self._file.saved.vocabulary
        self.device, self.amp = checked_device(device), amp
        self.classes, self.predicates = _names(classes), _names(predicates)
        self._model, self._selector = lru_cache(4)(self._build), lru_cache(4)(Selector)
        self._transforms = trusted_pipeline(
            self._file.saved.info.get('test_pipeline', []), self.path
        )

    def __call__(
        self,
        inputs: Any,
        boxes: Any = None,
        labels: Any = None,
        top_k: int = 20,
        threshold: float | None = None,
        features: bool = False,
        batch_size: int = 8,
        scores: Any = None,
        classes: Names = None,
        predicates: Names = None,
        raw: bool = False,
    ) -> list[Result]:
        """Return one record per image, in their order; docs/predicting.md has its fields.

        The record of an image that cannot be read has an ``error`` in place of a graph.

        Args:
            inputs: A file, a folder, a PIL image or an RGB uint8 array; or a list of them.
            boxes: (n, 4) x1, y1, x2, y2 in the pixels of the upright image; for a list of inputs,
                a list of those. They come back in this order. Without, the model detects. The
                results of ultralytics and supervision bring their labels and scores.
            labels: The class name of each of those boxes. Without, the model labels them.
            top_k: At most this many triplets, each the best of its pair.
            threshold: Only those that score at least this; by default the model's own, or 0.
            features: Add each triplet's relation feature: what the predicate classifier reads.
            scores: A detector's confidence in each of the boxes, which weighs their triplets.
            classes: What to look for: a list, names separated by commas, or a text file with one a
                line. A model with a fixed vocabulary takes only names that it has.
            predicates: Likewise.
            raw: For scoring: every triplet that a score at K = 100 can read, with nothing merged.
        """
        choice = Choice(top_k, threshold, features, raw, _names(classes), _names(predicates))
        return list(self.stream(requests_of(inputs, boxes, labels, scores), choice, batch_size))

    def stream(
        self, requests: Sequence[Request], choice: Choice, batch_size: int = 8
    ) -> Iterator[Result]:
        """Yield the records of ``requests``, which must all give the same of boxes and labels."""
        if choice.top_k < 1 or batch_size < 1:
            raise InputError('top_k and batch_size must be at least 1.')
        if not requests:
            return
        task = requests[0].task
        classes = () if task == 'predcls' else choice.classes or self.classes
        # In a list that names a file's ids, these only fill the gaps.
        classes = tuple(
            name for name in classes if name != 'N/A' and not BACKGROUND.fullmatch(name)
        )
        choice = choice._replace(classes=classes, predicates=choice.predicates or self.predicates)
        model = self.model_for(task, self._vocabulary(requests, choice))
        select, pipeline = self._selector(model, choice), self._pipeline(model.vocabulary)
        requests = [labelled(request, model.vocabulary.classes) for request in requests]
        counts = [len(request.graph.boxes) for request in requests]
        model.check_memory(counts, lambda row: f'Image {requests[row].image_id}', choice.features)
        pending = tqdm(
            range(len(requests)), 'Predicting', unit='image', delay=3, disable=len(requests) == 1
        )
        for rows in in_batches(pending, counts, batch_size, model.max_batch_pairs(choice.features)):
            group = [requests[row] for row in rows]
            seen = [self._prepare(model, pipeline, request) for request in group]
            results = self._predict(
                model, select, [one for one in seen if not isinstance(one, str)]
            )
            for request, one in zip(group, seen, strict=True):
                named = {} if request.path is None else {'file_name': request.path}
                body = {'error': one} if isinstance(one, str) else next(results)
                yield {'image_id': request.image_id, **named, **body}

    def model_for(self, task: str, vocabulary: Vocabulary | None = None) -> SceneGraphModel:
        """Return the saved model for ``task``, which need not be the one it was trained for."""
        return self._model(task, vocabulary or self.vocabulary)

    def _build(self, task: str, vocabulary: Vocabulary) -> SceneGraphModel:
        model = self._file.build(task, vocabulary).to(self.device).eval()
        if self.amp:
            model.predict_in_bfloat16()
        return model

    def _vocabulary(self, requests: Sequence[Request], choice: Choice) -> Vocabulary:
        if not self._file.is_open:
            return self.vocabulary
        own, classes = self.vocabulary.classes, choice.classes
        given = sorted({name for request in requests for name in request.names})
        if new := [
            name for name, label in zip(given, find_names(given, own), strict=True) if label < 0
        ]:
            classes = (*own, *new)
        return open_vocabulary(self.vocabulary, classes, choice.predicates, not choice.raw)

    def _pipeline(self, vocabulary: Vocabulary) -> Pipeline | None:
        if not self._transforms:
            return None
        from mmsgg.datasets.transforms import Pipeline

        return Pipeline(self._transforms, vocabulary, training=False)

    def _prepare(
        self, model: SceneGraphModel, pipeline: Pipeline | None, request: Request
    ) -> tuple[Sample, Sample, dict[str, Any]] | str:
        """Return the sample before and after the pipeline, and its inputs; or the fault."""
        try:
            image: Any = request.load()
        except InputError as error:
            logging.getLogger('mmsgg').warning(error)
            return str(error)
        sample = original = Sample(request.image_id, '', image.size, request.graph)
        if pipeline is not None:
            sample, image = pipeline(sample, image)
        return original, sample, model.prepare(image, sample.graph.boxes)

    def _predict(
        self, model: SceneGraphModel, select: Selector, seen: list[Any]
    ) -> Iterator[Result]:
        originals, samples, inputs = zip(*seen, strict=True)
        with torch.no_grad():
            found = model.infer(model.join(samples, inputs), keep=select.choice.features)
        for sample, (graph, extra) in zip(originals, select(found, originals), strict=True):
            size = dict(zip(('width', 'height'), sample.size, strict=True))
            yield size | as_record(graph, model.vocabulary, named=True) | extra


def _names(given: Names) -> tuple[str, ...]:
    return () if given is None else tuple(read_names(given))
