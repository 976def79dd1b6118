"""Scene graphs for one's own images, from a model file alone."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from mmsgg.evaluation.matching import best_triplets
from mmsgg.io.checkpoint import Checkpoint, misfits
from mmsgg.io.predictions import as_record
from mmsgg.io.safe_config import trusted, trusted_pipeline
from mmsgg.models import SceneGraphModel
from mmsgg.models.task_modules.pairs import find_pairs, in_batches
from mmsgg.models.task_modules.ranking import rank_graphs
from mmsgg.registry import MODELS
from mmsgg.structures import Sample, SceneGraph
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError
from mmsgg.utils.devices import checked_device
from mmsgg.utils.hub import model_file

from .inputs import Request, requests_of

Result = dict[str, Any]
NEEDS = {
    'sgdet': 'cannot detect objects, so it needs boxes (tools/predict.py takes --boxes). A model '
    'trained with --task sgdet --detector detr finds its own.',
    'sgcls': 'cannot label objects, so it needs their labels as well as their boxes.',
    'predcls': 'does not fit the parts that its own config names.',
}


class SceneGraphInferencer:
    """Predicts with a ``model.safetensors``. No dataset or config is needed, and no code is run.

    Args:
        model: That file, a folder that holds it, or a Hugging Face model that does.
        device: Such as 'cpu' or 'cuda:1'; by default a CUDA GPU, if there is one.
        amp: Compute in bfloat16, which is faster where the hardware has it, and less exact.
    """

    def __init__(self, model: str | Path, device: str | None = None, amp: bool = False) -> None:
        on_hub = (
            re.fullmatch(r'\w[\w.-]*/[\w.-]+(@[\w.-]+)?', name := str(model))
            and '.safetensors' not in name
        )
        self.path = name
        if Path(name).is_dir() or (on_hub and not Path(Path(name).parts[0]).exists()):
            self.path = model_file(name, 'model.safetensors')
        self._saved = Checkpoint.read(self.path)
        if 'relation_head' not in self._saved.config:
            raise InputError(f'{self.path} holds a detector or an encoder, but no relation head.')
        self._config = trusted(self._saved.config, self.path)
        self.vocabulary = self._saved.vocabulary
        self.device, self.amp = checked_device(device), amp
        self._models: dict[str, SceneGraphModel] = {}
        self._pipeline = None
        if transforms := trusted_pipeline(self._saved.info.get('test_pipeline', []), self.path):
            from mmsgg.datasets.transforms import Pipeline

            self._pipeline = Pipeline(transforms, self.vocabulary, training=False)

    def __call__(
        self,
        inputs: Any,
        boxes: Any = None,
        labels: Any = None,
        top_k: int = 20,
        threshold: float = 0.0,
        features: bool = False,
        batch_size: int = 8,
        scores: Any = None,
    ) -> list[Result]:
        """Return one record per image, in their order; docs/predicting.md has its fields.

        The record of an image that cannot be read has an ``error`` in place of a graph.

        Args:
            inputs: A file, a folder, a PIL image or an RGB uint8 array; or a list of them.
            boxes: (n, 4) x1, y1, x2, y2 in the pixels of the upright image; for a list of inputs,
                a list of those. They come back in this order. Without, the model detects.
            labels: The class name of each of those boxes. Without, the model labels them.
            top_k: At most this many triplets, each the best of its pair.
            threshold: Only those that score at least this.
            features: Add each triplet's relation feature: what the predicate classifier reads.
            scores: A detector's confidence in each of the boxes, which weighs their triplets.
        """
        requests = requests_of(inputs, boxes, labels, scores)
        return list(self.stream(requests, top_k, threshold, features, batch_size))

    def stream(
        self,
        requests: Sequence[Request],
        top_k: int,
        threshold: float,
        features: bool,
        batch_size: int,
    ) -> Iterator[Result]:
        """Yield the records of ``requests``, which must all give the same of boxes and labels."""
        if top_k < 1 or batch_size < 1:
            raise InputError('top_k and batch_size must be at least 1.')
        if not requests:
            return
        model = self.model_for(requests[0].task)
        requests = [
            replace(r, graph=replace(r.graph, labels=find_names(r.names, self.vocabulary.classes)))
            if r.names
            else r
            for r in requests
        ]
        counts = [len(request.graph.boxes) for request in requests]
        model.check_memory(counts, lambda row: f'Image {requests[row].image_id}', features)
        pending = tqdm(range(len(requests)), 'Predicting', unit='image', delay=1)
        for rows in in_batches(pending, counts, batch_size, model.max_batch_pairs(features)):
            group = [requests[row] for row in rows]
            seen = [self._prepare(model, request) for request in group]
            good = [one for one in seen if not isinstance(one, str)]
            results = self._predict(model, good, top_k, threshold, features)
            for request, one in zip(group, seen, strict=True):
                named = {} if request.path is None else {'file_name': request.path}
                body = {'error': one} if isinstance(one, str) else next(results)
                yield {'image_id': request.image_id, **named, **body}

    def model_for(self, task: str) -> SceneGraphModel:
        """Return the saved model for ``task``, which need not be the one it was trained for."""
        if task not in self._models:
            self._models[task] = self._build(task).to(self.device).eval()
            if self.amp:
                self._models[task].predict_in_bfloat16()
        return self._models[task]

    def _build(self, task: str) -> SceneGraphModel:
        saved = self._saved
        supplied = dict(vocabulary=saved.vocabulary, statistics=saved.statistics)
        able = task in getattr(MODELS.get(self._config['detector']['type']), 'tasks', ())
        # A head that never learned to label objects can take the labels of its detector.
        for changes in ({}, {'refine_labels': False}) if able else ():
            config = self._config | dict(changes, task=task, pseudo_labeller=None)
            try:
                model = MODELS.build(config, default_args=supplied)
            except ImportError:
                raise
            except Exception as error:  # the config is the file's, and so is any fault in it
                raise InputError(
                    f'{self.path} holds a config that builds no model: {error}'
                ) from None
            own = model.state_dict()
            weights = {key: value for key, value in saved.weights.items() if key in own}
            if not misfits(own, weights) and (not changes or 'logits' in model.detector.channels):
                model.load_state_dict(weights, assign=True)
                return model
        raise InputError(f'{self.path} {NEEDS[task]}')

    def _prepare(
        self, model: SceneGraphModel, request: Request
    ) -> tuple[Sample, Sample, dict[str, Any]] | str:
        """Return the sample before and after the pipeline, and its inputs; or the fault."""
        try:
            image: Any = request.load()
        except InputError as error:
            logging.getLogger('mmsgg').warning(error)
            return str(error)
        sample = original = Sample(request.image_id, '', image.size, request.graph)
        if self._pipeline is not None:
            sample, image = self._pipeline(sample, image)
        return original, sample, model.prepare(image, sample.graph.boxes)

    def _predict(
        self, model: SceneGraphModel, seen: list[Any], top_k: int, threshold: float, features: bool
    ) -> Iterator[Result]:
        originals, samples, inputs = zip(*seen, strict=True)
        with torch.no_grad():
            batch = model.join(samples, inputs)
            batch, pairs, logits, labels, scores, table = model.infer(batch, keep=features)
        if model.task != 'sgdet':
            scores = scores * scores.new_tensor(np.concatenate([s.graph.scores for s in samples]))
        # Repeats are dropped later, so more than top_k must be at hand.
        graphs = rank_graphs(batch, labels, scores, pairs, logits, min(5 * top_k, len(pairs) + 1))
        for row, (sample, graph) in enumerate(zip(originals, graphs, strict=True)):
            graph, extra = best_triplets(graph, top_k, threshold, model.task == 'sgdet'), {}
            if features and table is not None:
                ends = pairs.new_tensor(graph.relations[:, :2]) + batch.starts[row]
                extra['features'] = table[find_pairs(batch, pairs, ends)].tolist()
            if model.task == 'sgdet':
                scale = np.divide(sample.size * 2, samples[row].size * 2, dtype=np.float32)
                graph = _without_bystanders(replace(graph, boxes=graph.boxes * scale))
            elif self._pipeline is not None:
                graph = replace(graph, boxes=sample.graph.boxes)
            size = dict(zip(('width', 'height'), sample.size, strict=True))
            yield size | as_record(graph, self.vocabulary, named=True) | extra


def _without_bystanders(graph: SceneGraph) -> SceneGraph:
    used, ends = np.unique(graph.relations[:, :2], return_inverse=True)
    objects = {name: getattr(graph, name)[used] for name in ('boxes', 'labels', 'scores')}
    relations = np.column_stack([ends.reshape(-1, 2), graph.relations[:, 2]])
    return replace(graph, relations=relations, **objects)
