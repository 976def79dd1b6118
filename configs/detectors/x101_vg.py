# Trains the Faster R-CNN from ImageNet weights, for at most 50,000 steps on Visual Genome.
_base_ = ['../_base_/datasets/vg.py', '../_base_/detectors/x101.py', '../_base_/default_runtime.py']

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))

train_dataloader = dict(batch_size=8)
train_cfg = dict(epochs=7, min_iters=1000, max_iters=50_000)
optim_wrapper = dict(optimizer=dict(lr=0.008))
auto_scale_lr = dict(base_batch_size=8)
