# The schedule of one stage. Its length follows the number of training images.
train_dataloader = dict(batch_size=16, num_workers=0, sampler=dict(type='ResumableSampler'))
train_cfg = dict(type='SizedTrainLoop', epochs=6, min_iters=200, max_iters=50_000, validations=10)
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=4e-3, weight_decay=0.1, fused=True),
    clip_grad=dict(max_norm=5),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, end=50, by_epoch=False),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
