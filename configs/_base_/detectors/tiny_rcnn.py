# A very small Faster R-CNN for the sample and the tests, trained from scratch by a first stage.
detector = dict(
    type='TwoStageDetector',
    net=dict(
        base='faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py',
        data_preprocessor=dict(pad_size_divisor=16),
        backbone=dict(
            depth=18,
            base_channels=8,
            num_stages=3,
            strides=[1, 2, 2],
            dilations=[1, 1, 1],
            out_indices=[0, 1, 2],
            frozen_stages=-1,
            norm_eval=False,
        ),
        neck=dict(in_channels=[8, 16, 32], out_channels=16, num_outs=3),
        rpn_head=dict(
            in_channels=16, feat_channels=16, anchor_generator=dict(scales=[3], strides=[4, 8, 16])
        ),
        roi_head=dict(
            bbox_roi_extractor=dict(out_channels=16, featmap_strides=[4, 8, 16]),
            bbox_head=dict(in_channels=16, fc_out_channels=64, reg_class_agnostic=True),
        ),
        train_cfg=dict(
            rpn_proposal=dict(nms_pre=50, max_per_img=50), rcnn=dict(sampler=dict(num=32))
        ),
        test_cfg=dict(
            rpn=dict(nms_pre=100, max_per_img=100), rcnn=dict(nms=dict(iou_threshold=0.3))
        ),
    ),
    image_size=[120, 160],
    max_detections=16,
)
features = dict(type='FullFeatures', dim=64)
head_defaults = dict(
    hidden_dim=48, position_dim=32, embed_dim=64, encoder_dim=64, pair_geometry=True
)
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3))
detector_stages = dict(
    detector=dict(
        type='DetectorStage', train_dataloader=dict(batch_size=6), train_cfg=dict(min_iters=400)
    )
)
