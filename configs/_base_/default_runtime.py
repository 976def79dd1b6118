default_scope = 'mmsgg'
runner_type = 'SceneGraphRunner'

# Detector outputs, shared by all configs and runs.
cache_dir = 'work_dirs/cache'

val_dataloader = dict(
    batch_size=16, num_workers=0, sampler=dict(type='DefaultSampler', shuffle=False)
)
test_dataloader = val_dataloader
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
val_evaluator = dict(type='SceneGraphMetric', details=False)

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=100, log_metric_by_epoch=False),
    checkpoint=dict(type='CheckpointKeeperHook', watch='R@100'),
    catm=dict(type='CATMHook'),
    recovery=dict(type='RecoveryHook'),
    pictures=dict(type='PictureHook', limit=4),
)
log_processor = dict(by_epoch=False, window_size=100, num_digits=3)
log_level = 'INFO'
visualizer = dict(type='SceneGraphVisualizer', vis_backends=[dict(type='LocalVisBackend')])

randomness = dict(seed=666)
env_cfg = dict(dist_cfg=dict(backend='nccl'))
launcher = 'none'
load_from = None
resume = False
