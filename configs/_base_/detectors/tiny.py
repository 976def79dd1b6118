# A very small fixed network, for the sample and the tests.
detector = dict(
    type='CropDetector',
    backbone=dict(type='TinyBackbone', channels=32),
    backbone_channels=[32],
    crop_size=24,
    image_size=64,
    map_channels=32,
)
features = dict(type='CompactFeatures', object_dim=32, pair_dim=96, classifier_gain=8)
# Each head takes those of these options that it has.
head_defaults = dict(
    hidden_dim=48, position_dim=32, embed_dim=64, encoder_dim=64, pair_geometry=True, visual_noise=0
)
# A compact head learns most of the frequency prior by itself.
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3))
# It finds no boxes, so SGDet uses this detector in its place.
detector_for = dict(sgdet='tiny_rcnn')
