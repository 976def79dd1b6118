"""Any detector of the transformers library, frozen, by its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError

from ..background import with_background
from ..features.geometry import iou
from ..layers.name_vectors import NameVectors
from .base import Detector
from .candidates import FLOOR, Candidates, detection_logits
from .hub_net import load_network
from .owl import OwlTokens, class_logits, is_owl, text_vectors

# A detection counts less if its class has a better box, if its box has a better class, and if it
# lies within a better one of its class. These exponents were chosen on 160 photos of Stanford VRD.
CLASS_RIVALRY, BOX_RIVALRY, NESTING = 0.3, 0.4, 0.7


@MODELS.register_module()
class TransformersDetector(Detector):
    """A zero-shot detector that is asked for the vocabulary's classes, or a closed-set one.

    A closed-set detector finds the classes that it shares with the vocabulary, by name. The model
    file names the network and does not hold it. It is loaded when the first image needs it.

    Args:
        source: A Hugging Face model with safetensors weights, or a folder with one.
        text_dim: For OWL-ViT and OWLv2, the width of the text vectors.
        classes_per_box: A box may be detected as so many classes, such as "man" and "person".
        nms_iou: The IoU from which two detections of one class are one.

    Outputs:
        ``logits``, and in SGDet ``detections``. PredCls reads no pixels.
    """

    tasks = ('predcls', 'sgcls', 'sgdet')
    knows_dataset = False

    def __init__(
        self,
        vocabulary: Vocabulary,
        task: str,
        source: str,
        text_dim: int = 512,
        max_detections: int = 80,
        classes_per_box: int = 3,
        nms_iou: float = 0.5,
    ) -> None:
        super().__init__()
        self.classes, self.task, self.source = vocabulary.classes, task, source
        self.max_detections = max_detections
        self.classes_per_box, self.nms_iou = classes_per_box, nms_iou
        self.tokens = OwlTokens(source)
        self.queries = NameVectors(vocabulary, 'classes', text_dim, self._encode, source)
        self.channels = {} if task == 'predcls' else {'logits': with_background(len(self.classes))}

    def settings(self) -> object:
        """Return the task and the classes, whose text vectors it computes now."""
        # The cache is named by the weights, which must not change later.
        if not self.queries.table.any(1).all() and is_owl(self._parts()[0]):
            self.queries()
        return self.task, self.classes

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Keep the image as it is; the network's own processor resizes it."""
        return self.tokens.prepare(image, boxes)

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        """Take one (H, W, 3) RGB ``image`` and its (n, 4) given pixel ``boxes``."""
        image, (net, processor) = inputs['image'], self._parts()
        size = torch.tensor(image.shape[1::-1], device=image.device).repeat(2)
        if is_owl(net):
            tokens = self.tokens(**inputs)
            found, scores = tokens['found'] * size, class_logits(tokens, self.queries()).sigmoid()
        else:
            found, scores = self._run_other(net, processor, image.permute(2, 0, 1))
            found = found.clamp(min=0).minimum(size)
        if self.task == 'sgdet':
            return self._select(found, scores)
        best = [
            (fits[:, None] * scores).amax(0) for fits in iou(inputs['boxes'][:, None], found) ** 4
        ]
        probs = torch.stack(best) if best else scores[:0]
        return {'logits': F.pad((probs.float() + FLOOR).log(), (0, 1), value=-1e4)}

    def _parts(self) -> tuple[Any, Any]:
        return load_network(self.source, self.queries.table.device)

    def _select(self, boxes: Tensor, scores: Tensor) -> dict[str, Tensor]:
        """Return the outputs of SGDet, from (k, 4) pixel boxes and their (k, C) scores."""
        kept = Candidates.of(boxes, scores, self.classes_per_box, self.nms_iou, self.max_detections)
        of_class, of_box = kept.rivalry(scores)
        values = kept.scores * of_class**CLASS_RIVALRY * of_box**BOX_RIVALRY
        values = values * (-NESTING * kept.nesting()).exp()
        logits = detection_logits(kept.labels, values, len(self.classes))
        return {'detections': kept.boxes, 'logits': logits}

    def _run_other(self, net: Any, processor: Any, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return (k, 4) pixel boxes and their (k, C) scores, by the library's post-processing."""
        options = dict(images=image, return_tensors='pt', input_data_format='channels_first')
        sizes = dict(target_sizes=[tuple(image.shape[1:])], threshold=0.01)
        if hasattr(processor, 'post_process_grounded_object_detection'):
            names = [[name.replace('_', ' ') for name in self.classes]]
            inputs = processor(text=names, **options).to(image.device)
            (found,) = processor.post_process_grounded_object_detection(
                net(**inputs), text_labels=names, **sizes
            )
            names_found = found['text_labels']
        else:
            if (find_names(self.classes, list(net.config.id2label.values())) < 0).all():
                raise InputError(
                    f'{self.source} knows none of the classes, such as {self.classes[0]}.'
                )
            outputs = net(**processor(**options).to(image.device))
            (found,) = processor.post_process_object_detection(outputs, **sizes)
            names_found = [net.config.id2label[label] for label in found['labels'].tolist()]
        labels = torch.from_numpy(find_names(names_found, self.classes)).to(image.device)
        scores = (
            F.one_hot(labels + 1, len(self.classes) + 1)[:, 1:] * found['scores'].float()[:, None]
        )
        # One empty row, so that an image without detections needs no case of its own.
        return F.pad(found['boxes'].float(), (0, 0, 0, 1)), F.pad(scores, (0, 0, 0, 1))

    def _encode(self, names: Sequence[str]) -> Tensor:
        vectors = text_vectors(self.source, self.queries.table.device, names)
        if vectors.size(1) != self.queries.table.size(1):
            raise InputError(f'{self.source} needs detector.text_dim={vectors.size(1)}.')
        return vectors
