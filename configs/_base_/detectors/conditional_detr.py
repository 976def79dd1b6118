# SePiR's Conditional DETR R101-DC5, with the paper's widths and number of steps.
# It needs weights: --cfg-options detector_from=FILE (docs/detectors.md).
_base_ = '../schedules/adamw.py'

detector = dict(
    type='QueryDetector',
    net=dict(
        base='conditional_detr/conditional-detr_r50_8xb2-50e_coco.py',
        backbone=dict(depth=101, strides=[1, 2, 2, 1], dilations=[1, 1, 1, 2]),
    ),
    source='timm/resnet101.a1_in1k',
    image_size=[800, 1333],
    max_detections=80,
)
features = dict(type='CompactFeatures', object_dim=256, pair_dim=1024)
head_defaults = dict()
model_defaults = dict(word_vectors=dict(dim=200))

train_cfg = dict(epochs=11.1, max_iters=40_000)
optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=1e-4))
