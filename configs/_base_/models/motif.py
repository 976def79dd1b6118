# The detector's file adds the detector, the features and further defaults; the dataset's file adds
# the word vectors. What `model` says itself wins over both.
model = dict(
    type='SceneGraphModel',
    task='predcls',
    relation_head=dict(type='MotifHead'),
    frequency_bias=dict(type='FrequencyBias'),
    pair_sampler=dict(type='PairSampler', max_pairs=1024, max_annotated=256),
    relation_loss=dict(type='PooledCrossEntropy'),
)
