"""The papers' recipes: each value beside the file that it was read from.

ST is rlqja1107/torch-ST-SGG at 2dd1f6b, SGB is KaihuaTang/Scene-Graph-Benchmark.pytorch at ceb71fa,
and CD is Atten4Vis/ConditionalDETR at 8ea7c3f.
"""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image

from mmsgg.config import build_dataset, load_config, model_config
from mmsgg.config.loading import complete
from mmsgg.config.trees import get_at
from mmsgg.datasets.transforms import Pipeline
from mmsgg.engine.loops import sized
from mmsgg.engine.runners import COMPACT
from mmsgg.engine.stages import check_stages
from mmsgg.models.detectors import QueryDetector
from mmsgg.models.detectors.mmdet_net import Pixels, net_config
from mmsgg.models.word_vectors import GloveWordVectors
from mmsgg.registry import PARAM_SCHEDULERS
from mmsgg.structures import Sample, Statistics
from mmsgg.utils import InputError

from .engine.test_training import first_runner
from .helpers import (
    HEADS,
    ROOT,
    batch_of,
    build_model,
    graph,
    graph_set,
    random_graph,
    tiny_config,
    vocabulary,
)
from .models.test_query_detectors import CONDITIONAL

GLOVE = dict(type='GloveWordVectors', dim=200)
FLIP = [dict(type='RandomFlip', prob=0.5)]
NET, LR, PIPELINE = (
    'model.detector.net',
    'optim_wrapper.optimizer.lr',
    'train_dataloader.dataset.pipeline',
)
# By config, detector and task: the source, and the last stage's values that come from it.
RECIPES = {
    ('motif_vg.py', 'x101', 'predcls'): {
        'ST run_shell/motif/predcls/vanilla/train_stsgg.sh': {
            'train_dataloader.batch_size': 6,
            'train_cfg': dict(type='SizedTrainLoop', max_iters=50_000, validations=50_000 // 2000),
            'model.pseudo_labeller.policy': dict(type='CATM', alpha_inc=0.8, alpha_dec=0.4),
        },
        'ST tools/relation_train_net.py: BASE_LR times IMS_PER_BATCH': {
            LR: 0.01 * 6,
            'auto_scale_lr': dict(enable=True, base_batch_size=6),
            'randomness.seed': 666,
        },
        'ST configs/sup-50.yaml': {
            'optim_wrapper.optimizer.momentum': 0.9,
            'optim_wrapper.optimizer.weight_decay': 1e-4,
            'optim_wrapper.clip_grad.max_norm': 5,
            'model.detector.image_size': [600, 1000],
            'model.detector.max_detections': 80,
            'model.features.dim': 4096,
            'model.relation_head.joint_dim': 2048,
            'model.pair_sampler.max_pairs': 1024,
            'model.pair_sampler.max_annotated': 1024 * 0.25,
            f'{NET}.test_cfg.rpn.nms_pre': 6000,
            f'{NET}.test_cfg.rpn.max_per_img': 1000,
        },
        'ST maskrcnn_benchmark/config/defaults.py': {
            'model.word_vectors': GLOVE,
            'model.frequency_bias': dict(type='FrequencyBias', in_training=False, weight=1),
            'optim_wrapper.paramwise_cfg.custom_keys.bias.decay_mult': 0,
            'default_hooks.checkpoint.watch': 'F@100',
            f'{NET}.data_preprocessor.mean': [102.9801, 115.9465, 122.7717],
        },
        'ST maskrcnn_benchmark/data/transforms/build.py': {PIPELINE: []},
        'SGB get_VG_statistics, with the default filter_non_overlap': {
            'model.meta.overlapping': True
        },
    },
    ('resample_bgnn_vg.py', 'x101', 'sgdet'): {
        'ST run_shell/bgnn/sgdet/bilvl/pretrain.sh': {
            'model.frequency_bias.in_training': True,
            'default_hooks.checkpoint.watch': 'R@100',
        }
    },
    ('plain_penet_vg.py', 'x101', 'predcls'): {
        'VL-Group/PENET scripts/train.sh': {
            'train_dataloader.batch_size': 8,
            LR: 0.001 * 8,
            'auto_scale_lr.base_batch_size': 8,
            'train_cfg.max_iters': 60_000,
            'model.pair_sampler.max_pairs': 512,
        },
        'VL-Group/PENET, PrototypeEmbeddingNetwork': {'model.word_vectors': GLOVE | {'dim': 300}},
    },
    ('plain_transformer_vg.py', 'x101', 'predcls'): {
        'SGB README.md': {
            'train_dataloader.batch_size': 16,
            LR: 0.001 * 16,
            'train_cfg.max_iters': 16_000,
        },
        'SGB maskrcnn_benchmark/data/transforms/build.py': {PIPELINE: FLIP},
    },
    ('rtpb_dtrans_vg.py', 'x101', 'predcls'): {
        'ChCh1999/RTPB': {
            'train_dataloader.batch_size': 16,
            LR: 0.001 * 16,
            'train_cfg.max_iters': 18_000,
        }
    },
    ('x101_vg.py', None, None): {
        'SGB README.md and configs/e2e_relation_detector_X_101_32_8_FPN_1x.yaml': {
            'train_dataloader.batch_size': 8,
            LR: 0.001 * 8,
            'train_cfg.max_iters': 50_000,
            f'{NET}.train_cfg.rpn_proposal.nms_pre': 12_000,
            f'{NET}.train_cfg.rpn_proposal.max_per_img': 2000,
        },
        'SGB tools/detector_pretrain_net.py': {'optim_wrapper.clip_grad': None},
    },
    ('sepir_vg.py', 'conditional_detr', 'sgdet'): {
        'SePiR, sections 3.1 and 4.2': {
            'train_dataloader.batch_size': 16,
            'train_cfg.epochs': None,
            'train_cfg.max_iters': 40_000,
            'model.word_vectors.type': 'GloveWordVectors',
            'model.object_loss': dict(type='SoftmaxFocalLoss', alpha=0.25, gamma=2),
            f'{NET}.backbone.depth': 101,
        },
        'CD datasets/coco.py': {'model.detector.image_size': [800, 1333]},
    },
    ('conditional_detr_vg.py', None, None): {
        'CD scripts/conddetr_r101dc5_epoch50.sh': {'train_dataloader.batch_size': 8 * 1},
        'CD main.py': {
            'train_cfg.epochs': 50,
            'train_cfg.max_iters': None,
            LR: 1e-4,
            'optim_wrapper.optimizer.type': 'AdamW',
            'optim_wrapper.optimizer.weight_decay': 1e-4,
            'optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult': 0.1,
            'optim_wrapper.clip_grad.max_norm': 0.1,
            'auto_scale_lr.enable': False,
            f'{NET}.num_queries': 300,
            f'{NET}.bbox_head.loss_cls.loss_weight': 2,
            f'{NET}.bbox_head.loss_bbox.loss_weight': 5,
            f'{NET}.bbox_head.loss_iou.loss_weight': 2,
        },
        'CD models/backbone.py': {f'{NET}.backbone.frozen_stages': 1},
    },
}


@functools.cache
def last_stage(config, detector=None, task=None):
    *_, last = check_stages(load_config(config, task, detector=detector)).values()
    return last.to_dict()


@pytest.mark.parametrize('case', RECIPES, ids=lambda case: case[0])
def test_a_recipe_has_the_values_of_its_sources(case):
    stage = Config(last_stage(*case)).to_dict()
    expected = {key: value for own in RECIPES[case].values() for key, value in own.items()}
    if any(key.startswith(NET) for key in expected):
        stage['model']['detector']['net'] = net_config(stage['model']['detector']['net'], 150)
    assert {key: get_at(stage, key.split('.')) for key in expected} == expected


@pytest.mark.parametrize('head', ['bgnn', 'hetsgg'])
def test_bgnn_and_hetsgg_train_on_the_detectors_labels_in_sgdet(head):
    # ST run_shell/{bgnn,hetsgg}/sgdet: OBJECT_CLASSIFICATION_REFINE and REL_OBJ_MULTI_TASK_LOSS are
    # False, and the predictors then read the detector's pred_labels.
    recipe = model_config(load_config(HEADS[head], 'sgdet', detector='x101'))
    options = {'model.refine_labels': recipe.get('refine_labels', True)}
    model, outputs = build_model('sgdet', options=options, config=HEADS[head]), []
    model.relation_head.register_forward_hook(lambda _, __, output: outputs.append(output))
    boxes = [[0, 0, 40, 40], [30, 30, 90, 90]]
    batch = batch_of([graph(boxes, [0, 1], [0, 1, 0])], [graph(boxes, [2, 2], [])])
    batch.features['logits'][:, 2] += 20
    assert 'loss_object' not in model.loss_by_batch(batch)
    assert outputs[0].object_labels.tolist() == [2, 2]


@pytest.mark.parametrize(
    ('case', 'steps', 'falls'),
    [
        (('conditional_detr_vg.py', None, None), 50 * 7, [40 * 7]),  # CD main.py: lr_drop
        (('x101_vg.py', None, None), 1000, [600, 900]),  # SGB README.md: 30,000 and 45,000
        (('plain_penet_vg.py', 'x101', 'predcls'), 60, [28, 48]),
        (('plain_transformer_vg.py', 'x101', 'predcls'), 16, [10]),
        (('rtpb_dtrans_vg.py', 'x101', 'predcls'), 18, [10, 16]),
    ],
)
def test_the_rate_falls_tenfold_at_the_published_shares(case, steps, falls):
    optimizer, rates = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1), []
    options = last_stage(*case)['param_scheduler'][-1]
    scheduler = PARAM_SCHEDULERS.build(dict(options, optimizer=optimizer, end=steps))
    for _ in range(steps):
        rates.append(optimizer.param_groups[0]['lr'])
        optimizer.step()
        scheduler.step()
    assert rates == pytest.approx([0.1 ** sum(i >= fall for fall in falls) for i in range(steps)])


@pytest.mark.parametrize('ranks', [1, 2])
def test_two_gpus_keep_the_steps_and_double_the_rate(ranks, monkeypatch):
    from mmengine.optim import OptimWrapper

    cfg = Config(last_stage('motif_vg.py', 'x101', 'predcls'))
    runner = SimpleNamespace(
        cfg=cfg,
        world_size=ranks,
        _train_dataloader=cfg.train_dataloader,
        param_schedulers=None,
        logger=SimpleNamespace(info=print),
    )
    batches = SimpleNamespace(fit=lambda *_: 57_723 // 6)
    monkeypatch.setattr(sized, 'data_hook', lambda _: batches)
    options = {key: value for key, value in cfg.train_cfg.items() if key != 'type'}
    loop = sized.SizedTrainLoop(runner, [], **options)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=cfg.optim_wrapper.optimizer.lr)
    Runner.scale_lr(runner, OptimWrapper(optimizer), cfg.auto_scale_lr)
    assert (loop.max_iters, loop.val_interval) == (50_000, 2000)
    assert optimizer.param_groups[0]['lr'] == pytest.approx(0.01 * 6 * ranks)


def test_the_users_values_win_over_a_case_of_the_recipe(tmp_path):
    (own := tmp_path / 'mine.py').write_text(
        "_base_ = 'mmsgg::stsgg/penet_vg.py'\noptim_wrapper = dict(optimizer=dict(lr=0.5))"
    )
    cfg = load_config(own, detector='x101', options={'word_vectors.path': 'there'})
    assert (cfg.optim_wrapper.optimizer.lr, cfg.train_dataloader.batch_size) == (0.5, 8)
    assert model_config(cfg)['word_vectors'] == GLOVE | dict(dim=300, path='there')


def test_a_recipe_stays_with_another_dataset_and_leaves_with_its_detector():
    cfg = load_config('imported_motif_vg.py', dataset='sample')
    assert model_config(cfg)['word_vectors'] == GLOVE
    cfg = load_config('imported_motif_vg.py', dataset='sample', detector='tiny')
    assert not {'recipe', 'overlapping_statistics'} & set(cfg)
    assert model_config(cfg)['word_vectors']['type'] == 'LearnedWordVectors'


def test_a_case_that_mmengine_would_pass_over_is_refused():
    cfg = Config.fromfile(ROOT / 'configs/baselines/imported_motif_vg.py')
    assert model_config(complete(cfg))['word_vectors'] == GLOVE
    cfg.model.relation_head.type = 'PENetHead'
    with pytest.raises(InputError, match='load_config'):
        complete(cfg)


def test_glove_is_found_by_its_width_and_its_absence_says_what_goes_where(tmp_path):
    (tmp_path / 'glove.6B.2d.txt').write_text('cat 1 2\n')
    assert GloveWordVectors(2, tmp_path)(['cat']).tolist() == [[1, 2]]
    for folder in (tmp_path, tmp_path / 'absent'):
        with pytest.raises(InputError, match=rf'{folder.name}.glove.6B.300d.txt are missing.*zip'):
            GloveWordVectors(300, folder)(['cat'])


def test_overlapping_statistics_equal_a_count_one_relation_at_a_time():
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, 5, 3) for _ in range(60)]
    graphs.append(
        graph([[0, 0, 9, 9], [9, 0, 20, 9], [10, 0, 20, 9]], [0, 1, 2], [0, 1, 3, 0, 2, 3])
    )

    def share_a_pixel(a, b):
        return all(min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + 1 > 0 for i in (0, 1))

    kept = [
        graph(g.boxes, g.labels, rows)
        for g in graphs
        if (rows := [r for r in g.relations if share_a_pixel(*g.boxes[r[:2]])])
    ]
    assert len(kept) < len(graphs) and len(kept[-1].relations) == 1
    found, expected = Statistics.of_overlapping(graph_set(graphs)), Statistics.of(graph_set(kept))
    np.testing.assert_equal(vars(found), vars(expected))


def test_they_reach_the_model_but_not_the_scores_and_the_log_says_compact(sample_root, tmp_path):
    cfg = tiny_config(sample_root, tmp_path, {'overlapping_statistics': True})
    meta, dataset = (runner := first_runner(cfg)).model.meta, build_dataset(cfg)
    expected = Statistics.of_overlapping(dataset.split('train'))
    np.testing.assert_equal(vars(meta.statistics), vars(expected))
    np.testing.assert_equal(vars(meta.full_statistics), vars(dataset.statistics))
    assert expected.predicate_counts.sum() < dataset.statistics.predicate_counts.sum()
    assert COMPACT in (ROOT / runner.logger.log_file).read_text()


def test_the_dilated_backbone_computes_what_torchvisions_does():
    backbone = load_config('conditional_detr_vg.py').detector.net.backbone.to_dict()
    net = CONDITIONAL | dict(backbone=backbone | {'depth': 50}, neck=dict(in_channels=[2048]))
    detector = QueryDetector(vocabulary(), 'sgdet', net, None).eval().requires_grad_(False)
    with torch.device('meta'):  # as CD models/backbone.py builds it
        theirs = torchvision.models.resnet50(replace_stride_with_dilation=[False, False, True])
    theirs.load_state_dict(detector.net.backbone.state_dict(), strict=False, assign=True)
    pixels = torch.randn(1, 3, 64, 64)
    expected = torch.nn.Sequential(*list(theirs.eval().children())[:-2])(pixels)
    found = detector.folded(detector.net.backbone, pixels)[0]
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5)


def test_conditional_detr_trains_on_the_official_scales_and_crops():
    stage = last_stage('conditional_detr_vg.py', None, None)
    pipeline = Pipeline(stage['train_dataloader']['dataset']['pipeline'], vocabulary())
    pixels = Pixels(stage['model']['detector']['image_size'], dict(mean=[0] * 3, std=[1] * 3))
    picture = Image.new('RGB', (80, 60))
    picture.paste('white', (30, 20, 50, 40))
    sample, sizes = Sample(0, '', (80, 60), graph([30, 20, 50, 40], [1], [])), []
    for seed in range(24):
        new, image = pipeline(sample, picture, seed)
        assert pixels.prepare(image, new.graph.boxes)['image'].shape[:2] == new.size[::-1]
        white = image.getchannel(0).point(lambda value: value > 127).getbbox()
        assert new.graph.boxes[0] == pytest.approx(white, abs=4)
        sizes.append(sorted(new.size))
    short, long = np.array(sizes).T
    # CD datasets/coco.py: half of the images are cropped first, which changes their shape.
    assert set(short) <= {480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800}
    assert len(set(short)) > 6 and long.max() <= 1333
    assert 6 <= np.isclose(long / short, 80 / 60, atol=0.003).sum() <= 18
    resize, crop = stage['train_dataloader']['dataset']['pipeline'][0]['transforms']
    assert ([min(s) for s in resize['scales']], crop['crop_size']) == ([400, 500, 600], (384, 600))
