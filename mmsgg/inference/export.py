"""The relation stage of a model as an ONNX file."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmsgg.models import SceneGraphModel
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError, atomic_write

from .inferencer import SceneGraphInferencer

FORMAT_VERSION = 1
# Fixed, so that a new torch does not write a file that a deployed runtime cannot read.
OPSET = 20
CHECKED_COUNTS, TOLERANCE = (0, 1, 2, 9, 80), 1e-4


class RelationStage(nn.Module):
    """From one image's objects to its (m, 2) pairs and their (m, P + 1) probabilities."""

    def __init__(self, model: SceneGraphModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, boxes: Tensor, labels: Tensor, image_size: Tensor, objects: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        count, looks = boxes.size(0), {} if objects is None else {'objects': objects}
        index = torch.arange(count)
        pairs = (index[:, None] != index).nonzero()
        batch = Batch((count,), image_size[None], boxes, 0 * index, looks, labels, None)
        output = self.model.score_pairs(batch, self.model.features(batch), pairs)
        return pairs, output.predicate_logits.softmax(1)

    def example(self, count: int) -> dict[str, Tensor]:
        corners = 300 * torch.rand(count, 2, 2, generator=torch.Generator().manual_seed(count))
        inputs = {
            'boxes': corners.cumsum(1).flatten(1),
            'labels': torch.arange(count) % self.model.num_classes,
            'image_size': torch.tensor([640.0, 600]),
        }
        if width := self.model.detector.channels.get('objects'):
            inputs['objects'] = (corners[:, 0, :1] * torch.arange(width)).sin().abs()
        return inputs


def export_onnx(model: str | Path, out: str | Path) -> float:
    """Write ``out``, once ONNX Runtime agrees with PyTorch. docs/lite.md describes the file.

    Returns:
        The largest difference between their probabilities, on scenes of several sizes.
    """
    if Path(out).suffix != '.onnx':
        raise InputError(f'{out} must end in .onnx.')
    if not all(map(find_spec, ('onnxscript', 'onnxruntime'))):
        raise InputError('The export needs two more packages: pip install onnxscript onnxruntime')
    stage = RelationStage(SceneGraphInferencer(model, 'cpu').model_for('predcls')).eval()
    if not (head := stage.model.relation_head).exportable:
        raise InputError(f'{model} has a {type(head).__name__}; only the lite head exports.')
    example = stage.example(5)
    shapes: dict[str, Any] = {name: {0: torch.export.Dim.DYNAMIC} for name in example}
    shapes |= {'boxes': {0: 'n'}, 'image_size': None}
    program = torch.onnx.export(
        stage,
        kwargs=example,
        dynamic_shapes=shapes,
        output_names=['pairs', 'probabilities'],
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    names = stage.model.vocabulary
    header = dict(format_version=FORMAT_VERSION, classes=names.classes, predicates=names.predicates)
    program.model.metadata_props['mmsgg'] = json.dumps(header)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    content = program.model_proto.SerializeToString()
    if not (difference := _largest_difference(stage, content)) <= TOLERANCE:
        raise InputError(
            f'ONNX Runtime differs from PyTorch by {difference:.2g}; nothing was written.'
        )
    with atomic_write(out) as file:
        file.write(content)
    return difference


@torch.no_grad()
def _largest_difference(stage: RelationStage, content: bytes) -> float:
    import onnxruntime

    session, differences = onnxruntime.InferenceSession(content), []
    for inputs in map(stage.example, CHECKED_COUNTS):
        results = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        for theirs, ours in zip(results, stage(**inputs), strict=True):
            differences.append(np.abs(theirs - ours.numpy()).max(initial=0))
    return float(np.max(differences))
