# ST-SGG's Faster R-CNN ResNeXt-101-FPN, with the whole recipe of that paper.
# It needs GloVe in data/, and weights: --cfg-options detector_from=FILE (docs/reproducing.md).
_base_ = '../schedules/sgd.py'

recipe = 'ST-SGG'
detector = dict(
    type='TwoStageDetector',
    net=dict(
        base='faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py',
        data_preprocessor=dict(
            mean=[102.9801, 115.9465, 122.7717], std=[1, 1, 1], bgr_to_rgb=False
        ),
        backbone=dict(
            type='ResNeXt', depth=101, groups=32, base_width=8, norm_cfg=dict(requires_grad=False)
        ),
        rpn_head=dict(
            anchor_generator=dict(
                type='mmsgg.InclusiveAnchors',
                ratios=[0.23232838, 0.63365731, 1.28478321, 3.15089189],
            ),
            bbox_coder=dict(type='mmsgg.InclusiveBoxCoder'),
        ),
        roi_head=dict(
            bbox_roi_extractor=dict(
                type='mmsgg.InclusiveRoIExtractor', roi_layer=dict(sampling_ratio=2, aligned=False)
            ),
            bbox_head=dict(fc_out_channels=4096, bbox_coder=dict(type='mmsgg.InclusiveBoxCoder')),
        ),
        train_cfg=dict(
            rpn_proposal=dict(nms_pre=6000),
            rcnn=dict(assigner=dict(neg_iou_thr=0.3), sampler=dict(num=256, pos_fraction=0.5)),
        ),
        test_cfg=dict(
            rpn=dict(nms_pre=6000, nms=dict(offset=1), min_bbox_size=-1),
            rcnn=dict(score_thr=0.01, nms=dict(iou_threshold=0.3, offset=1)),
        ),
    ),
    source='timm/resnext101_32x8d.tv_in1k',
    image_size=[600, 1000],
    max_detections=80,
    # The pyramid of one image takes 20 MB.
    cached=False,
)
features = dict(type='FullFeatures', dim=4096)
head_defaults = dict(joint_dim=2048, position_momentum=0.001)
model_defaults = dict(
    frequency_bias=dict(in_training=False, weight=1),
    word_vectors=dict(type='GloveWordVectors', dim=200),
)
overlapping_statistics = True

# Where the recipe depends on the head. BGNN and HetSGG need no case to keep the detector's
# labels in SGDet; refine_labels=False would train them on the true ones.
recipe_cases = [
    # The rate of its pretraining is for a batch of its own.
    dict(heads=['SePiRHead'], auto_scale_lr=dict(enable=False)),
    # The figures of these three come from their own code, which has other schedules and flips.
    dict(
        heads=['PENetHead', 'TransformerHead', 'DTransHead'],
        train_pipeline=[dict(type='RandomFlip', prob=0.5)],
    ),
    dict(
        heads=['PENetHead'],
        model_defaults=dict(word_vectors=dict(dim=300)),
        model=dict(pair_sampler=dict(max_pairs=512, max_annotated=128)),
        train_dataloader=dict(batch_size=8),
        train_cfg=dict(max_iters=60_000, validations=30),
        optim_wrapper=dict(optimizer=dict(lr=0.008)),
        auto_scale_lr=dict(base_batch_size=8),
        param_scheduler=[
            dict(type='LinearLR', start_factor=0.1, end=500, by_epoch=False),
            dict(
                type='ScaledMultiStepLR', milestones=[28_000, 48_000], length=60_000, by_epoch=False
            ),
        ],
    ),
    dict(
        heads=['TransformerHead'],
        model_defaults=dict(frequency_bias=dict(in_training=True)),
        train_dataloader=dict(batch_size=16),
        train_cfg=dict(max_iters=16_000, validations=8),
        optim_wrapper=dict(optimizer=dict(lr=0.016)),
        auto_scale_lr=dict(base_batch_size=16),
        param_scheduler=[
            dict(type='LinearLR', start_factor=0.1, end=500, by_epoch=False),
            dict(type='ScaledMultiStepLR', milestones=[10_000], length=16_000, by_epoch=False),
        ],
    ),
    dict(
        heads=['DTransHead'],
        model_defaults=dict(frequency_bias=dict(in_training=True)),
        train_dataloader=dict(batch_size=16),
        train_cfg=dict(max_iters=18_000, validations=9),
        optim_wrapper=dict(optimizer=dict(lr=0.016)),
        auto_scale_lr=dict(base_batch_size=16),
        param_scheduler=[
            dict(type='LinearLR', start_factor=0.1, end=500, by_epoch=False),
            dict(
                type='ScaledMultiStepLR', milestones=[10_000, 16_000], length=18_000, by_epoch=False
            ),
        ],
    ),
]
