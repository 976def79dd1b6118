import numpy as np
import pytest
import torch
from torchvision.ops import roi_align

from mmsgg.models.features.pooling import align_regions
from mmsgg.models.task_modules.pairs import all_pairs

from ..helpers import DEVICES, batch_of, build_model, random_graph


@pytest.mark.parametrize('device', DEVICES)
def test_pooling_equals_torchvisions_roi_align(device):
    grids = torch.tensor([[[9, 12, 4], [5, 6, 8]], [[14, 7, 4], [7, 4, 8]]])
    maps = [[torch.randn(3, h, w) for h, w, _ in image] for image in grids]
    pyramid = torch.cat([level.flatten(1).T for image in maps for level in image])
    corners = 70 * torch.rand(40, 2) - 12
    boxes = torch.cat([corners, corners + 40 * torch.rand(40, 2) ** 3], 1)
    images, levels = torch.randint(2, (40,)), torch.randint(2, (40, 2))
    inputs = (part.to(device) for part in (pyramid, grids, images, levels, boxes))
    for box, image, own, ours in zip(boxes, images, levels, align_regions(*inputs, 7), strict=True):
        expected = [
            roi_align(maps[image][k][None], [box[None]], 7, 1 / (4 << int(k)), 2)[0] for k in own
        ]
        torch.testing.assert_close(ours.cpu(), torch.cat(expected), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_shared_unions_and_chunks_equal_the_plain_form(monkeypatch):
    monkeypatch.setattr('mmsgg.models.features.full.CHUNK', 7)
    model, scene = build_model('sgdet').eval(), random_graph(np.random.default_rng(0), 6, 0)
    scene.boxes[0] = 0, 0, 111, 111  # 112 pixels, counted inclusively, is the second level's first
    batch, extractor = batch_of([scene], [scene]), model.features
    levels = batch.features['pyramid'].float().split([784, 196, 49])
    maps = [
        level.T.reshape(1, 16, side, side) for level, side in zip(levels, (28, 14, 7), strict=True)
    ]

    def pooled(box, k):
        return roi_align(maps[k], [box[None]], 7, 1 / (4 << k), 2)

    def mask(box):
        x1, y1, x2, y2 = (box * 27 / 100).tolist()
        cells = torch.zeros(27, 27)
        cells[int(y1) : int(np.ceil(y2)) + 1, int(x1) : int(np.ceil(x2)) + 1] = 1
        return cells

    features, pairs = extractor(batch), all_pairs(batch)
    plain = torch.cat([pooled(box, int(i == 0)) for i, box in enumerate(batch.boxes)])
    copied = model.detector.box_layers()
    torch.testing.assert_close(
        features.objects, copied[1](copied[0](plain.flatten(1)).relu()).relu()
    )
    for (s, o), ours in zip(batch.boxes[pairs], features.of_pairs(pairs), strict=True):
        union = torch.cat([s[:2].minimum(o[:2]), s[2:].maximum(o[2:])])
        visual = extractor.merge(torch.cat([pooled(union, k) for k in range(3)], 1)).relu()
        masks = extractor.masks(torch.stack([mask(s), mask(o)])[None])
        torch.testing.assert_close(ours, extractor.union_layers(visual + masks)[0])
