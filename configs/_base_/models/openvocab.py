model = dict(
    type='OpenVocabModel',
    task='predcls',
    features=dict(_delete_=True, type='CompactFeatures', pair_dim=0),
    word_vectors=dict(type='SentenceVectors', dim=384),
    relation_head=dict(
        type='OpenVocabHead', object_width=384, pair_width=256, dropout=0.1, word_noise=0.6
    ),
    frequency_bias=None,
    pair_sampler=dict(type='PairSampler', max_pairs=48, max_annotated=32, every_predicate=True),
    relation_loss=dict(type='PooledCrossEntropy'),
    refine_labels=False,
)
