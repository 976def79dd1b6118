# A detector of transformers as it comes, by default OWL-ViT (613 MB). It gives no features.
detector = dict(type='TransformersDetector', source='google/owlvit-base-patch32')
features = dict(type='CompactFeatures', pair_dim=256)
head_defaults = dict(hidden_dim=96, position_dim=32, context_dropout=0.3, embed_dim=128)
model_defaults = dict(frequency_bias=dict(in_training=False, weight=0.3), refine_labels=False)
