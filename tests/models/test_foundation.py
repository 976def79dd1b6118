"""Backbones by name and the adapted OWL-ViT, on small networks with random weights."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from mmsgg.apis import SceneGraphInferencer, run_test, run_training
from mmsgg.config import load_config
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.detectors import AdaptedOwl, BackboneDetector
from mmsgg.models.detectors.candidates import Candidates
from mmsgg.models.detectors.owl import OwlTokens, class_logits
from mmsgg.models.features.geometry import contact
from mmsgg.models.features.regions import region_features
from mmsgg.structures import Vocabulary
from mmsgg.structures.batch import Batch
from mmsgg.utils import InputError
from mmsgg.utils.hub import load_pretrained

from ..helpers import assert_learned, batch_of, graph, noise, tiny_config

SMALL = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
SHORT = {'dataset.images': [12, 4, 4], 'train_cfg.max_iters': 3, 'train_cfg.validations': 1}


def saved_backbone(kind, folder):
    processor = transformers.ViTImageProcessor(image_mean=[0.1, 0.5, 0.9], image_std=[0.2] * 3)
    if kind == 'timm':
        config = transformers.TimmWrapperConfig(
            architecture='test_resnet', pretrained_cfg=dict(mean=[0.1, 0.5, 0.9], std=[0.2] * 3)
        )
    elif kind == 'siglip':
        vision = SMALL | dict(image_size=32, patch_size=16)
        config = transformers.SiglipConfig(vision_config=vision, text_config=SMALL)
    else:
        config = transformers.Dinov2WithRegistersConfig(**SMALL, patch_size=16, image_size=32)
    net = transformers.AutoModel.from_config(config).eval()
    net.save_pretrained(folder)
    if kind != 'timm':
        processor.save_pretrained(folder)
    return net


@pytest.mark.parametrize('kind', ['dinov2', 'siglip', 'timm'])
@torch.no_grad()
def test_a_box_gets_the_mean_of_the_cells_that_it_covers(kind, tmp_path):
    net = saved_backbone(kind, tmp_path)
    image = Image.open(noise(tmp_path / 'a.png', 0, (64, 64)))
    pixels = (torch.tensor(np.array(image)) / 255 - torch.tensor([0.1, 0.5, 0.9])) / 0.2
    pixels = pixels.permute(2, 0, 1)[None]
    if kind == 'timm':
        grid = net(pixels).last_hidden_state[0].permute(1, 2, 0)
    elif kind == 'siglip':
        grid = net.vision_model(pixels, interpolate_pos_encoding=True)[0].view(4, 4, 16)
    else:
        grid = net(pixels)[0][0, 5:].view(4, 4, 16)
    detector = BackboneDetector(str(tmp_path), grid.size(2), image_size=64, map_size=1)
    outputs = detector(**detector.prepare(image, np.array([[32.0, 0, 64, 64], [64, 64, 64, 64]])))
    right_half = grid[:, len(grid) // 2 :].mean((0, 1))
    torch.testing.assert_close(outputs['objects'], torch.stack([right_half, grid[-1, -1]]))
    torch.testing.assert_close(outputs['map'][0, 0, 0], grid.mean((0, 1)))
    with pytest.raises(InputError, match=f'needs detector.width={grid.size(2)}'):
        BackboneDetector(str(tmp_path), 7)(**detector.prepare(image, np.empty((0, 4))))


def test_a_backbone_is_only_named_until_it_is_trained(tmp_path):
    start = saved_backbone('dinov2', tmp_path / 'net').state_dict()
    options = SHORT | {'detector': dict(source=str(tmp_path / 'net'), width=16, image_size=32)}
    flags = dict(config='lite_visual_vg.py', detector='dinov2')
    run_training(tiny_config(tmp_path, tmp_path / 'frozen', options, **flags))
    first = tmp_path / 'frozen/model.safetensors'
    assert not any(key.startswith('detector.') for key in Checkpoint.read(first).weights)
    options |= {'detector.frozen': False, 'load_from': str(first)}
    run_training(tiny_config(tmp_path, tmp_path / 'trained', options, **flags))
    key = 'embeddings.patch_embeddings.projection.weight'
    trained = Checkpoint.read(tmp_path / 'trained/model.safetensors').weights[f'detector.net.{key}']
    assert 0 < (trained - start[key]).abs().max() < 0.001


def test_the_contact_zone_is_the_overlap_or_the_gap():
    a = torch.tensor([[0.0, 0, 4, 4]] * 2)
    b = torch.tensor([[2.0, 3, 9, 9], [1, 6, 2, 8]])
    assert contact(a, b, 1).tolist() == [[1, 2, 5, 5], [0, 3, 3, 7]]


def test_a_pair_is_pooled_over_both_boxes_their_union_and_the_gap():
    batch = batch_of([graph([[0, 0, 25, 100], [75, 0, 100, 100]], [0, 1], [])])
    columns = torch.tensor([1.0, 2, 4, 9]).view(1, 1, 4, 1)
    (row,) = region_features(batch, columns)(torch.tensor([[1, 0]])).tolist()
    assert row == pytest.approx([9, 1, 4, (0.02 * 1 + 0.25 * 6 + 0.02 * 9) / 0.54])


def test_candidates_are_suppressed_within_a_class_and_vote_for_their_box():
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 12], [0, 0, 5, 5]])
    scores = torch.tensor([[0.8, 0.6], [0.4, 0], [0.2, 0]])
    found = Candidates.of(boxes, scores, 2, 0.5, 9)
    assert (found.rows.tolist(), found.labels.tolist()) == ([0, 0, 2], [0, 1, 0])
    assert found.boxes[:, 3].tolist() == pytest.approx([(10 + 12 / 4) / 1.25, 10, 5])
    assert found.nesting().tolist() == [0, 0, 1]
    assert torch.stack(found.rivalry(scores)).flatten().tolist() == pytest.approx(
        [1, 1, 0.25, 1, 0.75, 1]
    )


@pytest.mark.parametrize('task', ['sgcls', 'sgdet'])
def test_adapting_learns_the_name_that_annotators_use(task):
    detector = AdaptedOwl(Vocabulary.of(['man', 'person'], ['on']), task, source='', text_dim=3)
    detector.queries.table.copy_(torch.tensor([[1, 0, 0], [0.9, 0.4, 0]]))
    box = torch.tensor([[10.0, 10, 50, 90]])
    tokens = dict(
        embeddings=torch.eye(3)[None, ::2],
        affine=torch.tensor([[-1.0, 8]] * 2),
        found=torch.tensor([[0.1, 0.1, 0.5, 0.9], [0.6, 0.6, 0.9, 0.9]]),
        size=torch.tensor([100, 100]),
        boxes=box,
    )
    assert detector(**tokens)['logits'][0, :2].argmax() == 0
    image, person = torch.tensor([0]), torch.tensor([1])
    batch = Batch((1,), tokens['size'][None], box, image, {}, person, None, inputs=(tokens,))
    optimiser = torch.optim.Adam(detector.parameters(), 0.05)
    for _ in range(20):
        optimiser.zero_grad()
        sum(detector.loss(batch).values()).backward()
        optimiser.step()
    outputs = detector(**tokens)
    assert outputs['logits'][0].softmax(0)[1] > 0.8
    torch.testing.assert_close(outputs.get('detections', box)[:1], box)


@pytest.fixture(scope='module')
def small_owl(tmp_path_factory):
    folder = tmp_path_factory.mktemp('owl')
    processor = load_pretrained(transformers.AutoProcessor, 'google/owlvit-base-patch32')
    processor.image_processor = transformers.OwlViTImageProcessor(size=dict(height=64, width=64))
    processor.save_pretrained(folder)
    vision = SMALL | dict(image_size=64, patch_size=16)
    config = transformers.OwlViTConfig(vision_config=vision, text_config=SMALL, projection_dim=16)
    torch.manual_seed(0)
    net = transformers.OwlViTForObjectDetection(config).eval()
    # Small weights leave each box on its token's cell, and the scores moderate.
    for weight in (*net.box_head.parameters(), *net.class_head.parameters()):
        torch.nn.init.normal_(weight, std=0.05)
    net.save_pretrained(folder)
    return str(folder), net, processor


@torch.no_grad()
def test_the_cached_tokens_give_the_library_s_logits_and_boxes(small_owl, tmp_path):
    source, net, processor = small_owl
    image = Image.open(noise(tmp_path / 'a.png', 0))
    theirs = net(**processor(text=[['cat', 'dog']], images=image, return_tensors='pt'))
    trunk = OwlTokens(source)
    tokens = trunk(**trunk.prepare(image, np.empty((0, 4))))
    torch.testing.assert_close(
        class_logits(tokens, theirs.text_embeds[0]), theirs.logits[0], atol=1e-4, rtol=0
    )
    centres, sides = theirs.pred_boxes[0].chunk(2, 1)
    corners = torch.cat([centres - sides / 2, centres + sides / 2], dim=1)
    torch.testing.assert_close(tokens['found'], corners.clamp(0, 1))


@pytest.mark.parametrize(
    ('config', 'task'), [('sepir_vg.py', 'sgcls'), ('openvocab_finetune.py', 'sgdet')]
)
def test_later_stages_keep_the_adapted_detector(config, task, small_owl, sample_root, tmp_path):
    options = SHORT | {'detector': dict(source=small_owl[0], text_dim=16, max_detections=9)}
    if task == 'sgcls':
        options['stages.pretrain_encoder.pretraining.min_confidence'] = 0
    cfg = tiny_config(sample_root, tmp_path, options, config, task=task, detector='owlvit')
    scores = run_training(cfg)
    assert run_test(cfg, tmp_path / 'model.safetensors') == scores
    assert_learned(tmp_path, 3)
    adapted, last = (
        Checkpoint.read(tmp_path / name).weights['detector.label_own.table']
        for name in ('detector/best.safetensors', 'model.safetensors')
    )
    assert adapted.any()
    assert torch.equal(adapted, last)
    if task == 'sgdet':
        model = SceneGraphInferencer(tmp_path, 'cpu')
        (found,) = model(noise(tmp_path / 'a.png', 0), classes='kite, cup', raw=True)
        assert set(found['label_names']) <= {'kite', 'cup'}
        assert len(found['labels']) == 9


@pytest.mark.slow
def test_lite_learns_the_predicates_that_only_pixels_tell(tmp_path):
    options = {'dataset.data_root': str(tmp_path), 'cache_dir': str(tmp_path / 'cache')}
    options['work_dir'] = str(tmp_path / 'run')
    cfg = load_config('lite_visual_vg.py', dataset='sample', detector='tiny', options=options)
    scores = run_training(cfg)
    # From boxes and labels, the recalls of such a pair add up to about 100.
    assert scores['R@20/behind'] + scores['R@20/in front of'] > 160
    assert scores['R@20/lights'] + scores['R@20/above'] > 160
    assert scores['R@20/tied to'] + scores['R@20/above'] > 120
