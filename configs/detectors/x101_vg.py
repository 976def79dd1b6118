# Trains the Faster R-CNN from ImageNet weights, as Scene-Graph-Benchmark.pytorch does.
_base_ = ['../_base_/datasets/vg.py', '../_base_/detectors/x101.py', '../_base_/default_runtime.py']

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))
detector = dict(net=dict(train_cfg=dict(rpn_proposal=dict(nms_pre=12_000, max_per_img=2000))))

train_dataloader = dict(batch_size=8)
optim_wrapper = dict(optimizer=dict(lr=0.008), clip_grad=None)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, end=500, by_epoch=False),
    dict(type='ScaledMultiStepLR', milestones=[30_000, 45_000], length=50_000, by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=8)
