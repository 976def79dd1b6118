"""Models as functions of pixels: data samples, trained detectors, pipelines and one stage."""

import json
from pathlib import Path

import pytest
import torch
from mmengine import Config
from mmengine.structures import InstanceData

from mmsgg.apis import SceneGraphInferencer, run_test, run_training
from mmsgg.config import build_dataset
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.classifiers import CosineClassifier
from mmsgg.structures.data_sample import SceneGraphDataSample

from ..helpers import DEVICES, HEADS, ROOT, build_model, python, tiny_config
from ..models.test_model import odd_graphs, task_batch
from ..models.test_query_detectors import CONDITIONAL
from .test_training import assert_same_weights, interrupted

AUGMENT = {
    'train_pipeline': Config.fromfile(ROOT / 'configs/_base_/pipelines/augment.py').train_pipeline
}
PLAIN = 'plain_motif_vg.py'
IMPORTS = """
import sys
from mmsgg.apis import SceneGraphInferencer
SceneGraphInferencer(sys.argv[1], 'cpu').model_for('predcls')
print(*sys.modules.keys() & {'mmsgg.engine', 'mmengine.runner', 'h5py', 'mmdet'})
"""


def images(*counts):
    """Inputs and data samples as mmdet's datasets give them, with a field of the user's own."""
    inputs, samples = [], []
    for count in counts:
        corners = torch.rand(count, 2) * 30
        sample = SceneGraphDataSample(metainfo=dict(img_shape=(60, 80), ori_shape=(120, 160)))
        sample.gt_instances = InstanceData(
            bboxes=torch.cat([corners, corners + 25], 1),
            labels=torch.arange(count) % 3,
            track_ids=torch.arange(count) + 10 * count,
        )
        sample.gt_relations = InstanceData(pairs=torch.tensor([[0, 1]]), labels=torch.tensor([2]))
        inputs.append(torch.randint(256, (3, 60, 80), dtype=torch.uint8))
        samples.append(sample)
    return inputs, samples


@pytest.mark.parametrize('device', DEVICES)
def test_a_model_has_mmdets_three_modes_and_passes_on_more_fields(device):
    model, (inputs, samples) = build_model().to(device), images(2, 3)
    assert model(inputs, samples, mode='loss')['loss_relation'].requires_grad
    assert model.to_batch(inputs, samples).fields['track_ids'].tolist() == [20, 21, 30, 31, 32]
    assert (2 + 6, 5) in [tuple(one.shape) for one in model.eval()(inputs, samples, mode='tensor')]
    boxes = samples[1].gt_instances.bboxes
    found = model(inputs, samples, mode='predict')[1]
    assert found.pred_instances.track_ids.tolist() == [30, 31, 32]
    torch.testing.assert_close(found.pred_instances.bboxes, 2 * boxes)
    assert len(found.pred_relations.pairs.unique(dim=0)) == 6


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('frozen', [False, True])
@pytest.mark.parametrize(('task', 'detector'), [('predcls', 'tiny'), ('sgcls', 'tiny_rcnn')])
def test_the_relation_loss_reaches_the_first_layer_unless_frozen(task, detector, frozen, device):
    model = build_model(task, detector, {'detector.frozen': frozen}).to(device).train()
    model.loss(*images(2, 3))['loss_relation'].backward()
    first = next(weight for weight in model.detector.parameters() if weight.ndim == 4)
    assert first.grad is None if frozen else first.grad.any()


def test_a_backbone_trains_with_augmentation_and_resumes_exactly(
    sample_root, tmp_path, monkeypatch
):
    def config(name, **options):
        options |= AUGMENT | {'detector.frozen': False}
        return tiny_config(sample_root, tmp_path / name, options, PLAIN)

    scores = run_training(config('whole'))
    interrupted(config('broken'), monkeypatch, 'pretrain', 6)
    early = Checkpoint.read(tmp_path / 'broken/pretrain/latest.safetensors').weights
    run_training(config('broken', resume=True))
    files = [tmp_path / name / 'pretrain/latest.safetensors' for name in ('whole', 'broken')]
    assert_same_weights(*files)
    late, key = Checkpoint.read(files[0]).weights, next(k for k in early if 'backbone' in k)
    assert not torch.equal(early[key], late[key])
    # Frozen, it must not get the cached outputs of the backbone that it began as.
    frozen = tiny_config(sample_root, tmp_path / 'test', config=PLAIN)
    assert run_test(frozen, tmp_path / 'whole/model.safetensors') == pytest.approx(scores)


def test_a_pipeline_is_not_bypassed_by_the_cache(trained, sample_root, tmp_path):
    run_training(
        tiny_config(
            sample_root, tmp_path, {'train_pipeline': [dict(type='ColorJitter', brightness=0.5)]}
        )
    )
    ours, cached = (
        Checkpoint.read(Path(folder, 'pretrain/latest.safetensors')).weights
        for folder in (tmp_path, trained[0].work_dir)
    )
    key = 'relation_head.classify.weight'
    assert not torch.allclose(ours[key], cached[key])


@pytest.mark.parametrize('head', [head for head in HEADS if head != 'penet'])
def test_a_head_takes_another_classifier(head):
    options = {'model.classifier': dict(type='CosineClassifier')}
    model = build_model('sgcls', options=options, config=HEADS[head]).train()
    (classifier,) = (part for part in model.modules() if isinstance(part, CosineClassifier))
    model.loss_by_batch(task_batch('sgcls', odd_graphs()))['loss_relation'].backward()
    assert all(weight.grad.any() for weight in classifier.parameters())


def test_a_one_stage_model_trains_with_self_training_and_predicts(sample_root, tmp_path):
    detector = dict(_delete_=True, type='QueryDetector', net=CONDITIONAL, image_size=[64, 128])
    options = {
        'detector': detector | {'frozen': False},
        'model.type': 'OneStageModel',
        'stages.detector.train_cfg.max_iters': 1,
        'train_cfg.max_iters': 2,
    }
    run_training(cfg := tiny_config(sample_root, tmp_path, options, task='sgdet', detector='detr'))
    first, last = (
        Checkpoint.read(tmp_path / stage / 'latest.safetensors').weights
        for stage in ('pretrain', 'self_train')
    )
    for key in ('detector.net.bbox_head.fc_reg.weight', 'relation_head.classify.weight'):
        assert not torch.equal(first[key], last[key])
    assert last['pseudo_labeller.counts'].sum() > 0
    assert SceneGraphInferencer(tmp_path)(build_dataset(cfg).root / 'test/1.png')


def test_prediction_imports_no_training_code(trained):
    result = python('-c', IMPORTS, trained[0].work_dir)
    assert (result.returncode, result.stdout.split()) == (0, [])


def test_the_test_pipeline_travels_with_the_model(sample_root, tmp_path):
    options = {'test_pipeline': [dict(type='Resize', scale=(20, 16))]}
    scores = run_training(tiny_config(sample_root, tmp_path / 'run', options, PLAIN))
    model, cfg = (
        tmp_path / 'run/model.safetensors',
        tiny_config(sample_root, tmp_path, config=PLAIN),
    )
    assert run_test(cfg, model, str(tmp_path / 'out.json')) == scores
    tested = json.loads((tmp_path / 'out.json').read_text())[0]
    sample, inferencer = build_dataset(cfg).split('test')[0], SceneGraphInferencer(model)
    labels = [inferencer.vocabulary.classes[label] for label in sample.graph.labels]
    (found,) = inferencer(sample.path, sample.graph.boxes, labels)
    assert found['bboxes'] == [pytest.approx(box, abs=0.01) for box in tested['bboxes']]
    assert found['relations'][0] == pytest.approx(tested['relations'][0], rel=2e-3)
    cfg.test_pipeline = []
    run_test(cfg, model, str(tmp_path / 'out.json'))
    plain = json.loads((tmp_path / 'out.json').read_text())[0]
    assert plain['relations'][0] != pytest.approx(tested['relations'][0], rel=2e-3)
