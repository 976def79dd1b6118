# ST-SGG's schedule: at most 50,000 steps on any number of GPUs, with a validation every 2,000.
train_dataloader = dict(batch_size=6, num_workers=2, sampler=dict(type='ResumableSampler'))
train_cfg = dict(type='SizedTrainLoop', max_iters=50_000, validations=25)
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='SGD', lr=0.06, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=5),
    # By their names, this spares the biases and the frequency table.
    paramwise_cfg=dict(custom_keys=dict(bias=dict(decay_mult=0))),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, end=500, by_epoch=False),
    dict(type='PlateauLR', factor=0.1, patience=1, threshold=0.1, max_decays=3),
]
# The rate is 0.01 for each image of a step, over all GPUs.
auto_scale_lr = dict(enable=True, base_batch_size=6)
