"""The data sample through which datasets, models, hooks and metrics exchange one image's graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from mmengine.structures import BaseDataElement, InstanceData

from .graph import Sample, SceneGraph

OWN_FIELDS = ('bboxes', 'labels', 'scores', 'crowd')


class SceneGraphDataSample(BaseDataElement):
    """The ground truth and the prediction of one image, as in mmdet's ``DetDataSample``.

    Any further field of ``gt_instances`` reaches the model as ``Batch.fields`` and, where the boxes
    are given, comes back in ``pred_instances``.

    Attributes:
        gt_instances: ``bboxes`` (n, 4) as x1, y1, x2, y2 in pixels, and ``labels`` (n,) from 0.
        gt_relations: ``pairs`` (r, 2) of subject and object index, and predicate ``labels`` (r,).
        pred_instances: Like ``gt_instances``, with ``scores``.
        pred_relations: Like ``gt_relations``, with the triplets' ``scores``, best first.
        pred_given_pairs: In PredCls, like ``pred_relations`` but on the annotated pairs alone, and
            with each predicate's probability given that the pair is related.

    The metainfo has ``img_id``, ``img_path``, and the (height, width) of the image before the
    pipeline as ``ori_shape`` and after it as ``img_shape``. After prediction, all boxes are in the
    pixels of the original image.
    """

    gt_instances: InstanceData
    gt_relations: InstanceData
    pred_instances: InstanceData
    pred_relations: InstanceData
    pred_given_pairs: InstanceData

    @classmethod
    def from_sample(cls, sample: Sample, original: Sample | None = None) -> Self:
        """Wrap one image's annotations; ``original`` is that image before any transform."""
        meta = {
            'img_id': sample.image_id,
            'img_path': sample.path,
            'img_shape': sample.size[::-1],
            'ori_shape': (original or sample).size[::-1],
            'upright': sample.upright,
        }
        own = cls()
        own.__dict__.update(meta)
        own._metainfo_fields.update(meta)
        own.set_graph('gt', sample.graph)
        return own

    def set_graph(self, kind: str, graph: SceneGraph) -> None:
        """Set the instances and the relations of ``kind``, which is 'gt' or 'pred'."""
        objects = {'bboxes': graph.boxes, 'labels': graph.labels}
        if kind == 'pred':
            objects['scores'] = graph.scores
        if graph.crowd is not None and graph.crowd.any():
            objects['crowd'] = graph.crowd
        parts = {f'{kind}_instances': _fill(InstanceData(), _tensors(objects) | graph.fields)}
        for name, own in (('relations', graph), ('given_pairs', graph.given_pairs)):
            if own is not None:
                relations = {'pairs': own.relations[:, :2], 'labels': own.relations[:, 2]}
                if kind == 'pred':
                    relations['scores'] = own.relation_scores
                parts[f'{kind}_{name}'] = _fill(InstanceData(), _tensors(relations))
        _fill(self, parts)

    def to_sample(self) -> Sample:
        """Return the ground truth, in the pixels of ``img_shape``. It may be empty."""
        own = vars(self)
        height, width = own['img_shape'][:2]
        names = own.get('img_id', 0), own.get('img_path', '')
        return Sample(*names, (width, height), graph_of(own, 'gt'), own.get('upright', True))


def graph_of(data_sample: Mapping[str, Any] | BaseDataElement, kind: str) -> SceneGraph:
    """Return the 'gt' or the 'pred' graph of a data sample, or of the dict that metrics get."""
    objects = _fields(data_sample.get(f'{kind}_instances') or {})
    boxes = _array(objects.get('bboxes'), lambda: np.empty((0, 4), np.float32))
    relations, relation_scores = _triplets(data_sample.get(f'{kind}_relations') or {})
    graph = SceneGraph(
        boxes,
        _array(objects.get('labels'), lambda: np.zeros(len(boxes), np.int64)),
        relations,
        _array(objects.get('scores'), lambda: np.ones(len(boxes), np.float32)),
        relation_scores,
        _array(objects.get('crowd'), lambda: None),
        {name: value for name, value in objects.items() if name not in OWN_FIELDS},
    )
    if (given := data_sample.get(f'{kind}_given_pairs')) is None:
        return graph
    rows, scores = _triplets(given)
    return replace(graph, given_pairs=replace(graph, relations=rows, relation_scores=scores))


def _triplets(element: Any) -> tuple[np.ndarray, np.ndarray]:
    relations = _fields(element)
    pairs = _array(relations.get('pairs'), lambda: np.empty((0, 2), np.int64))
    predicates = _array(relations.get('labels'), lambda: pairs[:, 0])
    scores = _array(relations.get('scores'), lambda: np.ones(len(pairs), np.float32))
    return np.concatenate([pairs, predicates[:, None]], axis=1), scores


def _fields(element: Any) -> Mapping[str, Any]:
    if not isinstance(element, BaseDataElement):
        return element
    return {name: getattr(element, name) for name in element._data_fields}


def _array(value: Any, default: Any) -> Any:
    if value is None:
        return default()
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    # Copies, so that a hook that edits a sample cannot change the dataset.
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def _fill[T: BaseDataElement](element: T, fields: dict[str, Any]) -> T:
    """Set data fields without mmengine's checks, which would take a tenth of a cached step."""
    vars(element).update(fields)
    element._data_fields.update(fields)
    return element
