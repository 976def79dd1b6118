_base_ = 'motif.py'

# The frequency bias would show the probe the labels of the objects.
model = dict(
    features=dict(type='FrozenFeatures'),
    relation_head=dict(type='LinearProbeHead'),
    frequency_bias=None,
    refine_labels=False,
)
