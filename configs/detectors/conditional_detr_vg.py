# Trains SePiR's detector from ImageNet weights: 50 epochs at a batch size of 8.
_base_ = [
    '../_base_/datasets/vg.py',
    '../_base_/detectors/conditional_detr.py',
    '../_base_/default_runtime.py',
]

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))

train_dataloader = dict(batch_size=8, num_workers=2)
train_cfg = dict(epochs=50, min_iters=200, max_iters=400_000, validations=50)
optim_wrapper = dict(
    clip_grad=dict(max_norm=0.1), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))
)
auto_scale_lr = dict(base_batch_size=8)
