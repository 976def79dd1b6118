# A frozen DINOv2 on the whole image, for given boxes. It downloads itself (88 MB).
# Any backbone of transformers or timm can take its place: set `source`, `width` and `image_size`.
detector = dict(type='BackboneDetector', source='facebook/dinov2-small', width=384, image_size=336)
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
    visual_noise=0,
)
# A compact head learns most of the frequency prior by itself.
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3))
