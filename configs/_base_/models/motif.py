# The detector's file adds the detector, the features and the head's defaults; the dataset's file
# adds the word vectors. What `model` says itself wins over both.
model = dict(
    type='SceneGraphModel',
    task='predcls',
    relation_head=dict(type='MotifHead'),
    # The reference code has weight=1; the compact models validate better with less.
    frequency_bias=dict(type='FrequencyBias', in_training=False, weight=0.3),
    pair_sampler=dict(type='PairSampler', max_pairs=1024, max_annotated=256),
    relation_loss=dict(type='PooledCrossEntropy'),
)
