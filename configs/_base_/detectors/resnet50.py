# A frozen ImageNet ResNet-50 on the given boxes. It downloads itself (102 MB).
detector = dict(
    type='CropDetector',
    backbone=dict(type='TorchvisionResNet', arch='resnet50', source='timm/resnet50.a1_in1k'),
    backbone_channels=[1024, 2048],
    crop_size=128,
    image_size=256,
    map_channels=128,
)
features = dict(
    type='CompactFeatures', object_dim=64, pair_dim=256, visual_gain=0.2, classifier_gain=8
)
# Each head takes those of these options that it has.
head_defaults = dict(
    hidden_dim=96,
    position_dim=32,
    context_dropout=0.3,
    embed_dim=128,
    encoder_dim=256,
    relational_gain=0.2,
    pair_geometry=True,
)
# A compact head learns most of the frequency prior by itself.
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3))
