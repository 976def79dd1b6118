_base_ = 'motif.py'

model = dict(
    features=dict(type='CompactFeatures', object_dim=64, pair_dim=0),
    relation_head=dict(type='LiteHead'),
    frequency_bias=None,
    pair_sampler=dict(max_pairs=64, max_annotated=48, every_predicate=True),
    refine_labels=False,
)
