"""Parts that read pretrained files, on small files made here."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize, to_tensor

from mmsgg.models.detectors import CropDetector
from mmsgg.models.word_vectors import GloveWordVectors, HubWordVectors
from mmsgg.utils import InputError

from ..helpers import build_model


def test_glove_fills_every_word_table(tmp_path):
    path = tmp_path / 'glove.txt'
    path.write_text('c1 1 2\r\ntraffic 3 4\r\nlight 5 6\r\n', encoding='utf-8-sig')
    assert GloveWordVectors(2, path)(['Traffic light', 'c1']).tolist() == [[3, 4], [1, 2]]
    glove = dict(type='GloveWordVectors', dim=2, path=str(path))
    head = build_model('sgcls', options={'model.word_vectors': glove}).relation_head
    for table in (head.words, head.object_input.words, head.decoder.words):
        assert table.weight[1].tolist() == [1, 2]
    with pytest.raises(InputError, match=r'line 1.*expected 3 finite numbers, found 2'):
        GloveWordVectors(3, path)(['c1'])
    with pytest.raises(InputError, match='are missing'):
        GloveWordVectors(2, tmp_path / 'absent.txt')(['c1'])


def test_hub_vectors_keep_similar_names_close(tmp_path):
    tokenizer = Tokenizer(models.WordPiece({'[UNK]': 0, 'cat': 1, '##s': 2, 'car': 3}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / 'tokenizer.json'))
    table = torch.tensor([[0.0, 0, 3], [4, 0, 0], [3, 0, 0], [0, 4, 0]])
    save_file({'embeddings.word_embeddings.weight': table}, tmp_path / 'model.safetensors')
    cat, cats, car, *unknown = HubWordVectors(8, str(tmp_path))(['cat', 'cats', 'car', '猫', '犬'])
    assert cat.shape == (8,)
    assert 3 * (cat - cats).norm() < (cat - car).norm()
    assert not torch.equal(*unknown)


@torch.no_grad()
def test_a_crop_gets_the_classifiers_own_features(tmp_path):
    net = resnet18().eval()
    save_file(net.state_dict(), tmp_path / 'model.safetensors')
    backbone = dict(type='TorchvisionResNet', arch='resnet18', source=str(tmp_path))
    detector = CropDetector(
        backbone, [256, 512], crop_size=32, image_size=64, map_channels=8
    ).eval()
    detector.init_weights()
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8))
    boxes = np.array([[10, 5, 42, 37], [3, 3, 3, 3], [-9, 60, 99, 80]], dtype=np.float32)
    outputs = detector(**detector.prepare(image, boxes))
    net.fc = torch.nn.Identity()
    crop = normalize(
        to_tensor(image.crop((10, 5, 42, 37))), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    )
    torch.testing.assert_close(
        outputs['objects'][0, 256:], net(crop[None])[0], atol=1e-4, rtol=1e-4
    )
    assert outputs['objects'].isfinite().all()
    assert outputs['map'].shape == (1, 2, 2, 8)
    assert detector(**detector.prepare(image, boxes[:0]))['objects'].shape == (0, 768)
