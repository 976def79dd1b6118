"""Any detector of the transformers library, frozen, by its name."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, box_area, box_convert, box_iou

from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.structures.vocabulary import find_names
from mmsgg.utils import InputError
from mmsgg.utils.hub import load_pretrained

from ..background import with_background
from ..layers.name_vectors import NameVectors
from ..ops.linear import use_fast_linear
from .base import Detector

PROMPTS = ('{}', 'a photo of a {}', 'a photo of the {}', 'a {} in a scene')
# The probability of a class that a detection was not chosen for.
FLOOR = 1e-9
VOTING_IOU = 0.55
# A detection counts less if its class has a better box, if its box has a better class, and if it
# lies within a better one of its class. These exponents were chosen on 160 photos of Stanford VRD.
CLASS_RIVALRY, BOX_RIVALRY, NESTING = 0.3, 0.4, 0.7
# The side of the ``map`` output, in cells.
MAP_SIDE = 8


@MODELS.register_module()
class TransformersDetector(Detector):
    """A zero-shot detector that is asked for the vocabulary's classes, or a closed-set one.

    A closed-set detector finds the classes that it shares with the vocabulary, by name. The model
    file names the network and does not hold it. It is loaded when the first image needs it.

    Args:
        source: A Hugging Face model with safetensors weights, or a folder with one.
        token_dim: For OWL-ViT and OWLv2, the width of the image tokens, to give them to the head.
            With 0, PredCls reads no pixels.
        text_dim: For those two, the width of the text vectors.
        classes_per_box: A box may be detected as so many classes, such as "man" and "person".
        nms_iou: The IoU from which two detections of one class are one.

    Outputs:
        ``logits``, in SGDet ``detections``, and with a ``token_dim`` also ``objects`` and ``map``.
    """

    tasks = ('predcls', 'sgcls', 'sgdet')

    def __init__(
        self,
        vocabulary: Vocabulary,
        task: str,
        source: str,
        token_dim: int = 0,
        text_dim: int = 512,
        max_detections: int = 80,
        classes_per_box: int = 3,
        nms_iou: float = 0.5,
    ) -> None:
        super().__init__()
        self.classes, self.task, self.source = vocabulary.classes, task, source
        self.token_dim, self.max_detections = token_dim, max_detections
        self.classes_per_box, self.nms_iou = classes_per_box, nms_iou
        self.queries = NameVectors(vocabulary, 'classes', text_dim, self._encode, source)
        self.channels = dict.fromkeys(('objects', 'map'), token_dim) if token_dim else {}
        if task != 'predcls':
            self.channels['logits'] = with_background(len(self.classes))

    def settings(self) -> object:
        """Return the task and the classes, whose text vectors it computes now."""
        if self.task != 'predcls' and _is_owl(self._parts()[0]):
            self.queries()  # the cache is named by the weights, which must not change later
        return self.task, self.classes

    def prepare(self, image: Image, boxes: np.ndarray) -> dict[str, Tensor]:
        """Keep the image as it is; the network's own processor resizes it."""
        return {'image': torch.tensor(np.asarray(image)), 'boxes': torch.tensor(boxes)}

    def forward(self, image: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """Take one (H, W, 3) RGB image and its (n, 4) given pixel boxes."""
        net, processor = self._parts()
        if self.token_dim and not _is_owl(net):
            raise InputError(f'{self.source} has no image tokens. Set detector.token_dim=0.')
        run = self._run_owl if _is_owl(net) else self._run_other
        found, scores, tokens = run(net, processor, image.permute(2, 0, 1))
        size = found.new_tensor(image.shape[1::-1]).repeat(2)
        found, outputs = found.clamp(min=0).minimum(size), {}
        if self.task == 'sgdet':
            rows, outputs['detections'], outputs['logits'] = self._select(found, scores)
        else:
            fits = box_iou(boxes.float(), found).nan_to_num() ** 4
            rows = (fits * scores.amax(1)).argmax(1)
            if self.task == 'sgcls':
                best = [(own[:, None] * scores).amax(0) for own in fits]
                probs = torch.stack(best) if best else scores[:0]
                outputs['logits'] = F.pad((probs + FLOOR).log(), (0, 1), value=-1e4)
        if self.token_dim:
            pooled = F.adaptive_avg_pool2d(tokens.permute(2, 0, 1), MAP_SIDE)
            outputs |= {'objects': tokens.flatten(0, 1)[rows], 'map': pooled.permute(1, 2, 0)[None]}
        return outputs

    def _parts(self) -> tuple[Any, Any]:
        return _load(self.source, self.queries.table.device)

    def _select(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (k, 4) boxes and (k, C) scores, return the n detections' rows, boxes and logits."""
        best = scores.topk(min(self.classes_per_box, len(self.classes)))
        rows = torch.arange(len(boxes), device=boxes.device).repeat_interleave(best[0].size(1))
        values, labels = (one.flatten() for one in best)
        kept = batched_nms(boxes[rows], values, labels, self.nms_iou)[: self.max_detections]
        kept = kept[values[kept] > 1e3 * FLOOR]
        rows, labels, values = rows[kept], labels[kept], values[kept]
        # Box voting: each box is the weighted mean of those that overlap it and have its class.
        votes = scores[:, labels].T ** 2 * (box_iou(own := boxes[rows], boxes) > VOTING_IOU)
        voted = (votes @ boxes + FLOOR**2 * own) / (votes.sum(1, keepdim=True) + FLOOR**2)
        values = values * (values / scores.amax(0)[labels]) ** CLASS_RIVALRY
        values = values * (scores[rows, labels] / scores.amax(1)[rows]) ** BOX_RIVALRY
        if len(own):
            sizes, ious = box_area(own).clamp(min=1), box_iou(own, own).nan_to_num()
            inside = ious * (sizes + sizes[:, None]) / (1 + ious) / sizes.minimum(sizes[:, None])
            # NMS has sorted them, so the earlier ones are the better.
            values = (
                values * (-NESTING * (inside * (labels[:, None] == labels)).tril(-1).amax(1)).exp()
            )
        probs = scores.new_full((len(own), len(self.classes)), FLOOR)
        probs.scatter_(1, labels[:, None], values[:, None] + FLOOR)
        return rows, voted, torch.column_stack([probs, (1 - values).clamp(min=FLOOR)]).log()

    def _run_owl(self, net: Any, processor: Any, image: Tensor) -> tuple[Tensor, Tensor, Any]:
        """Return (k, 4) pixel boxes, their (k, C) scores, and the (h, w, token_dim) tokens."""
        pixels = processor.image_processor(
            image, return_tensors='pt', input_data_format='channels_first'
        )
        grid = net.image_embedder(pixels['pixel_values'].to(image.device))[0].float()
        if self.token_dim not in (0, grid.size(-1)):
            raise InputError(f'{self.source} needs detector.token_dim={grid.size(-1)}.')
        with torch.autocast(image.device.type, enabled=False):
            tokens, (height, width) = grid.flatten(1, 2), image.shape[1:]
            if getattr(processor.image_processor, 'do_pad', False):
                height = width = max(height, width)  # OWLv2 pads the image to a square
            boxes = box_convert(net.box_predictor(tokens, grid)[0], 'cxcywh', 'xyxy')
            scores = tokens.new_ones(len(boxes), 1)
            if self.task != 'predcls':
                scores = net.class_predictor(tokens, self.queries()[None])[0][0].sigmoid()
        return boxes * boxes.new_tensor([width, height] * 2), scores, grid[0]

    def _run_other(self, net: Any, processor: Any, image: Tensor) -> tuple[Tensor, Tensor, Any]:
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
        return F.pad(found['boxes'].float(), (0, 0, 0, 1)), F.pad(scores, (0, 0, 0, 1)), None

    def _encode(self, names: Sequence[str]) -> Tensor:
        net, processor = self._parts()
        if (width := net.config.text_config.hidden_size) != self.queries.table.size(1):
            raise InputError(f'{self.source} needs detector.text_dim={width}.')
        vectors = []
        for group in itertools.batched(names, 32, strict=False):
            texts = [prompt.format(name) for name in group for prompt in PROMPTS]
            longest = net.config.text_config.max_position_embeddings
            tokens = processor.tokenizer(
                texts, padding=True, truncation=True, max_length=longest, return_tensors='pt'
            )
            pooled = net.base_model.text_model(**tokens.to(net.device)).pooler_output
            own = F.normalize(net.base_model.text_projection(pooled))
            vectors.append(own.unflatten(0, (-1, len(PROMPTS))).mean(1))
        return torch.cat(vectors)


def _is_owl(net: Any) -> bool:
    return hasattr(net, 'image_embedder')


@cache
def _load(source: str, device: torch.device) -> tuple[Any, Any]:
    """Return the network and its processor, which all tasks and vocabularies share."""
    import transformers

    config = load_pretrained(transformers.AutoConfig, source)
    zero_shot = type(config) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING
    if not (zero_shot or type(config) in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING):
        raise InputError(f'{source} is a {config.model_type}, which is no object detector.')
    kind = getattr(transformers, f'AutoModelFor{"ZeroShot" * zero_shot}ObjectDetection')
    with torch.random.fork_rng([]):
        net = load_pretrained(kind, source, use_safetensors=True, dtype=torch.float32)
    use_fast_linear(net)
    reader = transformers.AutoProcessor if zero_shot else transformers.AutoImageProcessor
    return net.requires_grad_(False).to(device), load_pretrained(reader, source)
