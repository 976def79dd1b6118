# No pixels: boxes and labels alone.
detector = dict(type='LayoutDetector')
features = dict(type='CompactFeatures', pair_dim=256)
head_widths = dict(hidden_dim=128)
