# No pixels: boxes and labels alone.
detector = dict(type='LayoutDetector')
features = dict(type='CompactFeatures', pair_dim=256)
# Each head takes those of these options that it has.
head_defaults = dict(hidden_dim=96, position_dim=32, context_dropout=0.3, embed_dim=128)
# A compact head learns most of the frequency prior by itself.
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3))
