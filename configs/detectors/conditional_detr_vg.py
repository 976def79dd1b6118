# Trains SePiR's detector from ImageNet weights, by the official recipe of Conditional DETR.
# That has 8 images a step: on 8 GPUs, set train_dataloader.batch_size=1.
_base_ = [
    '../_base_/datasets/vg.py',
    '../_base_/detectors/conditional_detr.py',
    '../_base_/default_runtime.py',
]

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))

# The pipelines set the size. The detector itself mirrors half of its training images.
detector = dict(image_size=None)
resize = dict(type='mmdet.RandomChoiceResize', resize_type='mmdet.Resize', keep_ratio=True)
crop = [
    dict(resize, scales=[(side, 4200) for side in (400, 500, 600)]),
    dict(
        type='mmdet.RandomCrop',
        crop_type='absolute_range',
        crop_size=(384, 600),
        allow_negative_crop=True,
    ),
]
train_pipeline = [
    dict(type='mmdet.RandomApply', transforms=crop, prob=0.5),
    dict(resize, scales=[(side, 1333) for side in range(480, 801, 32)]),
]
test_pipeline = [dict(type='Resize', scale=(1333, 800), keep_ratio=True)]

train_dataloader = dict(batch_size=8, num_workers=2)
train_cfg = dict(epochs=50, validations=50)
optim_wrapper = dict(
    clip_grad=dict(max_norm=0.1), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))
)
param_scheduler = [dict(type='ScaledMultiStepLR', milestones=[40], length=50, by_epoch=False)]
auto_scale_lr = dict(base_batch_size=8)
