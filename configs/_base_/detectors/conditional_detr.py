# SePiR's Conditional DETR R101-DC5, with the recipe of that paper.
# It needs GloVe in data/, and weights: --cfg-options detector_from=FILE (docs/reproducing.md).
_base_ = '../schedules/adamw.py'

recipe = 'SePiR'
detector = dict(
    type='QueryDetector',
    net=dict(
        base='conditional_detr/conditional-detr_r50_8xb2-50e_coco.py',
        backbone=dict(depth=101, strides=[1, 2, 2, 1], dilations=[1, 1, 1, 2], late_dilation=True),
    ),
    source='timm/resnet101.tv_in1k',
    image_size=[800, 1333],
    max_detections=80,
)
features = dict(type='CompactFeatures', object_dim=256, pair_dim=1024)
head_defaults = dict()
model_defaults = dict(word_vectors=dict(type='GloveWordVectors', dim=200))

train_cfg = dict(epochs=None, max_iters=40_000)
# The paper does not name the optimiser of its classifiers.
optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=1e-4))
